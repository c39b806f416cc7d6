import type { CallResult, Ref } from '../job.ts';

export const DEBATE_REQUEST: Ref = 'request.json';
export const PROMPT_VERSIONS = ['v2', 'v3b', 'v3c'] as const;

/** A debate's place in the queue for a server's slots. */
export interface Place {
  serial: number;
  slots: number;
  /** In epoch milliseconds. Absent when it waits however long it takes. */
  giveUpAt?: number;
}

/** What a debate's workflow needs to know. It holds no text of the question. */
export interface DebatePlan {
  seats: string[];
  rounds: number;
  /** The synthesizer, then those who may take over from it. */
  synthesizers: string[];
  /** The seats that may search the web. */
  searching: string[];
  /** Set when it has to wait for its turn. */
  place?: Place;
  /** How long it may take once it has its turn, and the setting that says so. */
  timeLimit?: { seconds: number; setting: string };
}

/** `request.json`: everything that was asked for, checked and defaulted. */
export interface DebateRequest extends DebatePlan {
  question: string;
  attachments: { name: string; text: string }[];
  maxWords: number;
  promptVersion: (typeof PROMPT_VERSIONS)[number];
  mode: 'quick' | 'thorough';
  /** Today in UTC, fixed at the start so that every prompt opens alike. */
  date: string;
  /** The neutral label under which peers and the synthesizer see each seat. */
  labels: Record<string, string>;
  selection: 'auto' | 'pinned' | 'explicit';
  selectionNote: string;
  webSearch: boolean;
  outDir: string;
  /** The caller that a server started it for, and the only one who may read it through a server. */
  principal?: string;
  /** How much of each seat's answer later prompts may quote. */
  answerBytes?: Record<string, number>;
  /** The idea on which the verdict is recorded. */
  link?: { repo: string; ideaId: string };
}

export type Consensus = 'full' | 'majority' | 'split' | 'unknown';

export interface SeatBrief {
  agrees: boolean;
}

/** Each round's calls, then the synthesis attempts, in order. */
export interface DebateRecord {
  rounds: CallResult<SeatBrief>[][];
  syntheses: CallResult[];
  timedOut?: boolean;
}

/** A seat's reply, as a reference. */
export interface Turn {
  provider: string;
  reply: Ref;
}
