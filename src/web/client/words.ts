import type { JobSummary } from '../../app/jobs.ts';
import type { Status } from '../../core/ideas/lifecycle.ts';
import type { RunStatus } from '../../core/plans/types.ts';
import type { TaskStatus } from '../../core/task-graph.ts';

export type Tone = 'plain' | 'busy' | 'waits' | 'good' | 'bad';
export type Label = [text: string, tone: Tone];

export const IDEA_STATES: Record<Status, Label> = {
  proposed: ['Proposed', 'waits'],
  approved_for_implementation: ['Approved', 'waits'],
  implementing: ['Implementing', 'busy'],
  implementation_failed: ['Run failed', 'bad'],
  implemented: ['To review', 'waits'],
  changes_requested: ['Changes requested', 'waits'],
  approved_for_merge: ['Merge approved', 'waits'],
  partially_merged: ['Partly merged', 'bad'],
  merge_failed: ['Merge failed', 'bad'],
  merged: ['Merged', 'good'],
  rejected: ['Rejected', 'plain'],
  closed: ['Closed', 'plain'],
  reverted: ['Reverted', 'plain'],
};

export const WORK_STATES: Record<JobSummary['state'] | RunStatus | TaskStatus, Label> = {
  unsent: ['Awaits its signal', 'plain'],
  pending: ['Pending', 'plain'],
  running: ['Running', 'busy'],
  planned: ['Planned', 'waits'],
  paused: ['Paused', 'waits'],
  paused_quota: ['Out of quota', 'waits'],
  verified: ['Verified', 'good'],
  succeeded: ['Done', 'good'],
  completed: ['Done', 'good'],
  failed: ['Failed', 'bad'],
  cancelled: ['Stopped', 'plain'],
  stopped: ['Stopped', 'plain'],
};

/** `merge_approved` as "Merge approved". */
export const sentence = (name: string): string =>
  name.replace(/[_-]/g, ' ').replace(/^./, (first) => first.toUpperCase());

const KINDS: Record<string, string> = {
  implement: 'Implementation',
  dedup: 'Repeat check',
  fleetImplement: 'Fleet implementation',
  fleetMerge: 'Fleet merge',
};
export const kindName = (kind: string): string => KINDS[kind] ?? sentence(kind);

export const number = (amount: number): string => amount.toLocaleString('en');
export const compact = (amount: number): string => amount.toLocaleString('en', { notation: 'compact' });

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 59_500) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 60) return minutes < 1 ? 'just now' : `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return minutes < 30 * 24 * 60 ? `${Math.floor(minutes / (24 * 60))} d ago` : time.slice(0, 10);
}

/** A heading, with the repository that it is about where an idea has several. */
export const within = (part: string | undefined, title: string): string => (part ? `${title} in ${part}` : title);
