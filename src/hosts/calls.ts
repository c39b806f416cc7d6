import type { CallFault } from '../core/hosts/types.ts';
import type { Answer, ProviderCall } from '../providers/provider.ts';
import type { Key } from './store.ts';

/** A text-only call, as it lies in the store. */
export interface SentCall
  extends Pick<ProviderCall, 'job' | 'prompt' | 'model' | 'thinking' | 'stage' | 'search' | 'maxTokens'> {
  provider: string;
  timeoutMs: number;
}

export type CallReply = { answer: Answer } | { fault: CallFault };

export const callKey = (id: string): Key => `calls/${id}.call`;
export const replyKey = (id: string): Key => `calls/${id}.reply`;
