import type { ModelMessage, StepResult, ToolSet } from 'ai';
import { CallError } from '../../core/errors.ts';
import type { Usage } from '../../core/job.ts';
import { setting, wholeNumber } from '../../core/setting.ts';
import { tokensIn } from '../../core/text.ts';
import { holdOpen } from '../../system/in-flight.ts';
import type { ProviderCall } from '../provider.ts';
import type { ApiDescription, Route } from './description.ts';
import { failureOf } from './errors.ts';
import type { Arrival } from './gather.ts';
import type { Transport } from './transport.ts';
import { addUsage, totalTokens, usageOf } from './usage.ts';

export const tokenLimit = setting(
  'E3D_PILOT_PROVIDER_TOKEN_LIMIT',
  wholeNumber.optional(),
  'Most tokens, sent and received, in one call to an API provider, over all its turns. A call that passes it fails. 0 is no limit.',
);

/** Those that the SDK has no name for, from servers that are only nearly compatible. */
const GOOD_ENDINGS = /^(?:pause_turn|end_turn|eos(?:_token)?|end|stop(?:_sequence)?|completed?|tool_(?:use|call))$/i;

export type Turn = StepResult<ToolSet>;

export interface TurnRequest {
  route: Route;
  messages: ModelMessage[];
  system?: string;
  tools?: ToolSet;
  /** When it has less time than the provider allows a request. */
  withinMs?: number;
}

export interface RequestLimits {
  maxTokens?: number;
  timeoutMs: number;
}

/** Makes one attempt's requests, and keeps count of what they used. */
export class Client {
  usage?: Usage;
  /** Tokens that earlier attempts at the call used, which were settled when they failed. */
  earlierTokens = 0;
  /** The model that last answered. */
  model?: string;

  constructor(
    readonly api: ApiDescription,
    readonly call: ProviderCall,
    private readonly transport: Transport,
    private readonly limits: RequestLimits,
  ) {}

  get used(): Usage | undefined {
    return this.usage && { ...this.usage, usd: this.api.free?.(this.call.env) ? 0 : undefined };
  }

  /** Throws if the call has passed its token limit, or would with `more`. */
  checkTokens(more = 0): void {
    const limit = tokenLimit.read(this.call.env);
    const total = this.earlierTokens + totalTokens(this.usage) + more;
    if (limit && total > limit) {
      throw new CallError('breaker', `it needs ${total} tokens or more, and ${tokenLimit.name} is ${limit}`);
    }
  }

  /** Buys one turn of the model. Throws `CallError`, unless the call was cancelled. */
  async send(request: TurnRequest): Promise<Turn> {
    this.checkTokens(tokensIn(request.messages));
    const held = () => holdOpen(() => this.#request(request));
    try {
      return await (this.api.inTurn ? this.api.inTurn(this.call, held) : held());
    } catch (error) {
      this.call.signal.throwIfAborted();
      throw failureOf(error);
    }
  }

  /** The turn's text, if it is a whole answer. */
  answerOf({ text, finishReason }: Turn): string {
    this.checkTokens();
    if (finishReason === 'length') {
      throw new CallError('fatal', `its reply was cut off at the output limit. Raise ${this.api.prefix}_MAX_TOKENS`);
    }
    if (finishReason === 'content-filter') throw new CallError('fatal', 'the vendor refused or filtered its reply');
    return text;
  }

  async #request({ route, messages, system, tools, withinMs = Infinity }: TurnRequest): Promise<Turn> {
    const { generateText, wrapLanguageModel } = await import('ai');
    const timeoutMs = Math.ceil(Math.min(withinMs, this.limits.timeoutMs));
    const deadline = AbortSignal.timeout(timeoutMs);
    const arrival: Arrival = { text: '', errors: [] };
    const { errors } = arrival;
    const turn = await generateText({
      model: wrapLanguageModel({ model: route.model, middleware: this.transport.streaming(route.whole, arrival) }),
      messages,
      system,
      tools: tools ?? (route.tools as ToolSet | undefined),
      providerOptions: route.options,
      maxOutputTokens: this.limits.maxTokens,
      maxRetries: 0,
      abortSignal: AbortSignal.any([this.call.signal, deadline]),
    }).then(
      ({ steps: [step] }) => step,
      (error) => void errors.push(error),
    );
    // A stream that is cut short can end without any error, but never with a reason that means it is whole.
    const ended =
      turn && (!['other', 'error'].includes(turn.finishReason) || GOOD_ENDINGS.test(turn.rawFinishReason ?? ''));
    if (turn && (ended || turn.usage.inputTokens)) {
      this.usage = addUsage(this.usage, usageOf(turn.usage, messages, turn.content));
      this.model = turn.response.modelId;
    } else if (arrival.text || deadline.aborted) {
      // The vendor was at work on it, and will bill for that.
      this.usage = addUsage(this.usage, {
        inputTokens: tokensIn(messages),
        outputTokens: tokensIn(arrival.text),
        estimated: true,
      });
    }
    if (ended && errors.length === 0 && turn.finishReason !== 'error') return turn;
    if (deadline.aborted) throw new CallError('timeout', `timed out after ${timeoutMs / 1000} s`);
    throw (
      errors[0] ?? new CallError('transient', `its reply broke off (${turn?.rawFinishReason ?? 'no reason given'})`)
    );
  }
}
