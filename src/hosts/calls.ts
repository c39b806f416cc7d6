import type { CallFault } from '../core/hosts/types.ts';
import type { Usage } from '../core/job.ts';
import { tokensIn } from '../core/text.ts';
import type { Answer, ProviderCall } from '../providers/provider.ts';
import type { Key } from './store.ts';

/** A text-only call, as it lies in the store. */
export interface SentCall
  extends Pick<ProviderCall, 'job' | 'prompt' | 'model' | 'thinking' | 'stage' | 'search' | 'maxTokens'> {
  provider: string;
  timeoutMs: number;
  /** How long its host may go on with it without a word to the sender. */
  leaseMs: number;
}

export type CallReply = { answer: Answer } | { fault: CallFault };

export const callKey = (id: string): Key => `calls/${id}.call`;
export const replyKey = (id: string): Key => `calls/${id}.reply`;
export const leaseKey = (id: string): Key => `calls/${id}.lease`;

/** A call that was broken off may have been paid for, so it counts under the caps. */
export const usageOfLost = (prompt: string): Usage => ({
  inputTokens: tokensIn(prompt),
  outputTokens: 0,
  estimated: true,
});
