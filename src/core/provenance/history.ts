import type { FailureKind } from '../errors.ts';
import type { Ending } from '../job.ts';

/** What was used. Calls of unknown price add nothing to `usd`, and are counted apart. */
export interface Spent {
  calls: number;
  input_tokens: number;
  output_tokens: number;
  usd: number;
  unknown_price_calls: number;
}

export function spentIn(parts: Spent[]): Spent {
  const sum = (field: keyof Spent): number => parts.reduce((total, part) => total + part[field], 0);
  return {
    calls: sum('calls'),
    input_tokens: sum('input_tokens'),
    output_tokens: sum('output_tokens'),
    usd: Number(sum('usd').toFixed(6)),
    unknown_price_calls: sum('unknown_price_calls'),
  };
}

interface Facts {
  job: { kind: string; label: string; job: string; run_id: string; idea_id: string | null };
  /** One Temporal execution. A run has more of them through children, continuing as new and being taken up again. */
  execution: {
    workflow: string;
    workflow_id: string;
    execution_id: string;
    parent: string | null;
    continues: string | null;
  };
  call: {
    call: string;
    stage: string | null;
    task: string | null;
    /** The provider as it was named, with any model. */
    asked: string;
    provider: string;
    model: string | null;
    outcome: 'answered' | 'interrupted' | FailureKind;
    attempts: number;
    /** Why each failed attempt failed. */
    failures: FailureKind[];
    /** Of the attempt that answered. */
    seconds: number | null;
    /** Of all attempts. */
    usage: Spent;
    prompt_sha256: string | null;
    reply_sha256: string | null;
    /** The verdict, where one was asked for. */
    approved?: boolean;
  };
  task: {
    task: string;
    title: string;
    role: string;
    status: string;
    failed_attempts: number;
    commit: string | null;
    /** Its place among the tasks that landed, from 1. */
    landed: number | null;
  };
  check: {
    check: 'guard' | 'verification' | 'landing';
    /** Null for a check of the whole change. */
    task: string | null;
    attempt: number | null;
    passed: boolean;
    reason: string | null;
    commands?: { command: string; exit_status: number }[];
  };
  signal: {
    signal: string;
    actor: string | null;
    /** Null when nothing answers this kind of signal, or the answer is still to come. */
    accepted: boolean | null;
    reason: string | null;
    digest?: string;
    head_sha?: string;
  };
  /** A step that Temporal handed out more than once, as after a crash. */
  retry: { step: string; attempts: number; reason: string | null };
  debate: {
    consensus: string;
    /** The note that holds its verdict, if it was about an idea. */
    event_id: string | null;
    /** The seats that saw the others' answers. `moved` is a seat's own word; `reworded` only says that its text differs. */
    seats: { asked: string; moved: boolean; reworded: boolean }[];
  };
  ending: { state: Ending['state']; reason: string | null };
}

export type EntryType = keyof Facts;

/** A line of `history.jsonl`. A later line with the same id replaces an earlier one. */
export type Entry<Type extends EntryType = EntryType> = {
  [Each in Type]: { id: string; type: Each; at: string } & Facts[Each];
}[Type];

export function ofType<Type extends EntryType>(entries: Entry[], wanted: Type): Entry<Type>[] {
  return entries.filter(({ type }) => type === wanted) as unknown as Entry<Type>[];
}
