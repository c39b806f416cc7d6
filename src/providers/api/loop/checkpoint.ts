import { basename, join } from 'node:path';
import type { ModelMessage } from 'ai';
import type { Usage } from '../../../core/job.ts';
import { readJsonIfPresent, writeWhole } from '../../../system/files.ts';
import type { Client } from '../client.ts';
import { totalTokens } from '../usage.ts';

export interface ToolCall {
  toolCallId: string;
  toolName: string;
  input: unknown;
}

/** All that a tool loop needs to go on from where it was. */
export interface Checkpoint {
  /** The conversation after the prompt. */
  messages: ModelMessage[];
  /** The last turn's tool calls that have no result yet. */
  pending: ToolCall[];
  /** Every tool call so far, for the breaker. */
  history: string[];
  turns: number;
  /** By attempt, since each attempt settles only its own. */
  usage: Record<string, Usage | undefined>;
  model?: string;
  answer?: string;
}

const fileOf = ({ call }: Client): string => join(call.lastingDir, 'checkpoint.json');
const attemptOf = ({ call }: Client): string => basename(call.dir);

/** Reads the call's checkpoint, and brings the client's counts up to it. */
export function resume(client: Client): Checkpoint {
  const fresh = { messages: [], pending: [], history: [], turns: 0, usage: {} };
  const state: Checkpoint = readJsonIfPresent(fileOf(client)) ?? fresh;
  const { [attemptOf(client)]: own, ...earlier } = state.usage;
  client.usage = own;
  client.earlierTokens = Object.values(earlier).reduce((sum, usage) => sum + totalTokens(usage), 0);
  client.model = state.model;
  return state;
}

export function save(client: Client, state: Checkpoint): void {
  const usage = { ...state.usage, [attemptOf(client)]: client.usage };
  writeWhole(fileOf(client), JSON.stringify({ ...state, usage, model: client.model }), { flush: true });
}
