import { classifyFailure, cutShort } from '../failures.ts';
import type { Stream } from './description.ts';
import { totalUsage } from './usage.ts';

export interface MessagesEvent {
  type: string;
  subtype?: string;
  model?: string;
  message?: {
    id?: string;
    usage?: Record<string, number>;
    content?: { type: string; text?: string; name?: string; input?: unknown }[];
  };
  result?: string;
  errors?: string[];
  is_error?: boolean;
  stop_reason?: string;
  api_error?: string;
  api_error_status?: number | null;
  total_cost_usd?: number;
  usage?: Record<string, number>;
  rate_limit_info?: { status: string; resetsAt?: number };
}

const blocksOf = (message: MessagesEvent['message']) => (Array.isArray(message?.content) ? message.content : []);
const modelOf = (events: MessagesEvent[]) => events.find((event) => event.type === 'system' && event.model)?.model;
const resultOf = (events: MessagesEvent[]) => events.findLast(({ type }) => type === 'result');

/** After the output limit, the CLI has the model go on in a new message, and its result holds only that last piece. */
function rejoined(events: MessagesEvent[]): string | undefined {
  const lastTool = events.findLastIndex(({ message }) => blocksOf(message).some(({ type }) => type === 'tool_result'));
  const replies = events.slice(lastTool + 1).flatMap(({ type, message }) => (type === 'assistant' && message) || []);
  if (new Set(replies.map(({ id }) => id)).size < 2) return undefined;
  return replies
    .flatMap(blocksOf)
    .map(({ text }) => text ?? '')
    .join('');
}

/** Claude Code's `stream-json`, which Grok Build also writes. */
export const messagesStream: Stream<MessagesEvent> = {
  toolCalls: ({ type, message }) =>
    type === 'assistant'
      ? blocksOf(message).flatMap((block) => (block.type === 'tool_use' ? [[block.name, block.input]] : []))
      : [],
  turn: ({ type, message }) => (type === 'assistant' ? message?.id : undefined),
  model: modelOf,
  usage(events) {
    // Until the result comes there are only the messages' own counts, whose output is too low.
    const messages = new Map(
      events.flatMap(({ type, message }) => (type === 'assistant' && message ? [[message.id, message]] : [])),
    );
    const result = resultOf(events);
    return totalUsage(
      (result ? [result] : [...messages.values()]).map(({ usage = {} }) => ({
        input: usage.input_tokens,
        output: usage.output_tokens,
        cacheRead: usage.cache_read_input_tokens,
        cacheWrite: usage.cache_creation_input_tokens,
        usd: result?.total_cost_usd,
      })),
    );
  },
  answer(events) {
    const result = resultOf(events);
    if (!result) return undefined;
    if (result.stop_reason === 'max_tokens' || result.api_error === 'max_output_tokens') throw cutShort();
    // `subtype` says "success" even after an API error.
    if (result.is_error) {
      const limit = events.findLast((event) => event.rate_limit_info)?.rate_limit_info;
      const spent = limit?.status === 'rejected';
      throw classifyFailure(result.result || result.errors?.join('; ') || `it ended with ${result.subtype}`, {
        status: result.api_error_status ?? undefined,
        resetAt: spent && limit.resetsAt ? limit.resetsAt * 1000 : undefined,
      });
    }
    return {
      text: rejoined(events) ?? result.result ?? '',
      model: modelOf(events),
    };
  },
};
