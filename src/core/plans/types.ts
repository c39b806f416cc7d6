import type { JobInput, Ref } from '../job.ts';
import type { Control } from '../task-graph.ts';

export const GOAL: Ref = 'goal.md';
export const AUTOPILOT_REQUEST: Ref = 'request.json';
export const CONTROL: Ref = 'control.json';
/** The time until which a scout or the supervisor is out of quota. */
export const PLANNING_WAIT: Ref = 'planning-wait.json';

export interface AutopilotRequest {
  goal: string;
  /** How often the supervisor may plan the rest again after a task fails for good. */
  replans: number;
  briefChars: number;
}

export interface AutopilotInput extends JobInput {
  parallel: number;
  planOnly: boolean;
  control: Control;
}

export const CONTROLS = ['pause', 'resume', 'stop'] as const;
export type ControlName = (typeof CONTROLS)[number];

/** The body of a signal to a run. */
export interface ControlSignal {
  signal: ControlName;
  request_id: string;
  actor: string;
  serial: number;
  autoWait?: boolean;
}

export type RunStatus = 'running' | 'planned' | 'paused' | 'paused_quota' | 'stopped' | 'completed' | 'failed';

/** The entries of a commit that are not plain files, and so cannot be reserved. */
export interface TreeShape {
  files: number;
  folders: string[];
  /** Symlinks and submodules. */
  links: string[];
}

/** What a plan is checked against. */
export interface PlanContext {
  shape: TreeShape;
  protectedPaths: string[];
  /** When planning again: the tasks that new ones may depend on, and the ids that they may not take. */
  verified: string[];
  spent: string[];
}
