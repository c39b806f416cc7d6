import type { ModelMessage } from 'ai';
import type { VendorOptions } from './description.ts';

const BLOCK_START = /^(?=## Round \d+, |# Your turn)/m;

function withMark(message: ModelMessage, index: number, providerOptions: VendorOptions): ModelMessage {
  const parts = typeof message.content === 'string' ? [{ type: 'text', text: message.content }] : message.content;
  const marked = parts.at(index);
  const content = parts.map((part) => (part === marked ? { ...part, providerOptions } : part));
  return { ...message, content } as ModelMessage;
}

/**
 * A prompt as a message, marked for caching up to a debater's instructions for the round. A cache is looked up only where
 * a block ends, so each answer is a block: the next round then has a boundary where this one put its mark.
 */
export function promptMessage(prompt: string, mark?: VendorOptions): ModelMessage {
  const blocks = mark ? prompt.split(BLOCK_START) : [];
  const turn = blocks.findLastIndex((block) => block.startsWith('# Your turn'));
  // Writing to a cache costs extra, which is wasted on a prompt that will not come again.
  if (!mark || turn < 1) return { role: 'user', content: prompt };
  return withMark({ role: 'user', content: blocks.map((text) => ({ type: 'text', text })) }, turn - 1, mark);
}

/** Marks the end of a conversation, and the end of the request before, which a turn of many tool calls puts out of reach. */
export function markConversation(messages: ModelMessage[], mark?: VendorOptions): ModelMessage[] {
  const ends = [messages.length - 1, messages.findLastIndex(({ role }) => role === 'assistant') - 1];
  return messages.map((message, index) => (mark && ends.includes(index) ? withMark(message, -1, mark) : message));
}
