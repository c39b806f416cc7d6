import type { LanguageModelMiddleware } from 'ai';

type Hooks = Required<LanguageModelMiddleware>;
type Streamed = Awaited<ReturnType<Hooks['wrapStream']>>;
type Whole = Awaited<ReturnType<Hooks['wrapGenerate']>>;
type Prose = Extract<Whole['content'][number], { type: 'text' | 'reasoning' }>;

/** What is known of a reply even if it breaks off. */
export interface Arrival {
  text: string;
  errors: unknown[];
}

const UNCOUNTED: Whole['usage'] = {
  inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: undefined, text: undefined, reasoning: undefined },
};

/**
 * Puts a streamed reply together. We stream only to keep long requests alive, and the SDK's `streamText` would pass each
 * chunk through a dozen more streams, at a cost in CPU.
 */
export async function gather({ stream }: Streamed, arrival: Arrival): Promise<Whole> {
  const whole: Whole = {
    content: [],
    finishReason: { unified: 'other', raw: undefined },
    usage: UNCOUNTED,
    warnings: [],
  };
  const blocks = new Map<string, Prose>();
  try {
    for await (const part of stream) {
      if ('delta' in part) arrival.text += part.delta;
      switch (part.type) {
        case 'text-start':
        case 'reasoning-start':
        case 'text-delta':
        case 'reasoning-delta':
        case 'text-end':
        case 'reasoning-end': {
          const type = part.type.startsWith('text') ? 'text' : 'reasoning';
          const key = `${type} ${part.id}`;
          if (part.type.endsWith('start') || !blocks.has(key)) {
            blocks.set(key, { type, text: '' });
            whole.content.push(blocks.get(key) as Prose);
          }
          const block = blocks.get(key) as Prose;
          if ('delta' in part) block.text += part.delta;
          // It carries the signature without which a vendor refuses its own reasoning in the next turn.
          block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
          break;
        }
        case 'tool-call':
        case 'tool-result':
        case 'source':
          whole.content.push(part);
          break;
        case 'response-metadata':
          whole.response = { modelId: part.modelId ?? whole.response?.modelId };
          break;
        case 'finish':
          Object.assign(whole, {
            finishReason: part.finishReason,
            usage: part.usage,
            providerMetadata: part.providerMetadata,
          });
          break;
        case 'error':
          arrival.errors.push(part.error);
      }
    }
  } catch (error) {
    arrival.errors.push(error);
  }
  return whole;
}
