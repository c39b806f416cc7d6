import { join } from 'node:path';
import { parseReview } from '../core/asks/execute.ts';
import { describeObjection, objectionsIn } from '../core/objections.ts';
import { nameOfStage, type RunRecord, type StageName } from '../core/run.ts';
import { oneLine } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { requestOf } from './request.ts';
import { objectionRecords, runFolders } from './run-files.ts';
import { isUncoded } from './spec-edits.ts';

/** What stopped a run, where that was one of its gates. */
export type GateName =
  | 'too-large'
  | 'negotiation-deadlock'
  | 'negotiator-unavailable'
  | 'protected-path-conflict'
  | 'diff-ceiling-exceeded'
  | 'guard-stopped'
  | 'verify-failed'
  | 'reviewer-verdict-blocked'
  | 'reviewer-unavailable-blocked';

export function gateOf({ stage, waitsFor, judgements }: RunRecord, reason: string): GateName | undefined {
  if (waitsFor === 'agreement') return 'negotiation-deadlock';
  if (waitsFor === 'verdict') return stage === 'review' ? 'reviewer-unavailable-blocked' : 'negotiator-unavailable';
  if (waitsFor) return undefined;
  const judged = judgements.at(-1);
  if (stage === 'verify' && judged?.verification.setback) return 'verify-failed';
  if (stage === 'review' && judged?.reviews.some(({ approved }) => !approved)) return 'reviewer-verdict-blocked';
  if (stage === 'draft' && reason.includes('finds the idea too large')) return 'too-large';
  if (stage !== 'execute' || !reason.includes('the guards stopped')) return undefined;
  if (reason.includes('protected paths')) return 'protected-path-conflict';
  return reason.includes('max_diff_') ? 'diff-ceiling-exceeded' : 'guard-stopped';
}

/** The reasons of those who stand in the run's way. They are model text, so they stay out of workflow history. */
export function openObjections(job: Job, { stage, negotiation, judgements }: RunRecord): string[] {
  const opinions = { negotiate: negotiation.at(-1)?.opinions, review: judgements.at(-1)?.reviews }[stage as string];
  const reasons = (reply: string): string[] =>
    stage === 'review' ? [parseReview(reply).reason] : objectionsIn(reply).map(describeObjection);
  return (opinions ?? []).flatMap(({ provider, reply, approved }) =>
    approved ? [] : reasons(job.read(reply)).map((reason) => `${provider}: ${oneLine(reason, 1000)}`),
  );
}

export interface Waiting {
  for: NonNullable<RunRecord['waitsFor']>;
  /** The stage with which it goes on. */
  before: StageName;
  objections: string[];
  /** The file that a person may edit, while no code has been written. */
  spec_file?: string;
  resume: string;
}

export function waitingOf(job: Job, record: RunRecord): Waiting {
  const { stage, spec, waitsFor = 'go-ahead' } = record;
  const editable = stage !== 'draft' && waitsFor !== 'budget' && isUncoded(job, record);
  return {
    for: waitsFor,
    before: nameOfStage(stage),
    objections: waitsFor === 'budget' ? [] : openObjections(job, record),
    spec_file: editable ? join(runFolders(job)[0] as string, spec ? 'spec-final.md' : 'spec-draft.md') : undefined,
    resume: `e3d-pilot ideas resume ${requestOf(job).ideaId}`,
  };
}

/** Findings for the ledger, in the original tool's words. */
export function signalsOf(job: Job, record: RunRecord, gate: GateName | undefined): string[] {
  const against = objectionRecords(job, record).filter(({ status }) => status === 'revise');
  const providers = [...new Set(against.map(({ provider }) => provider))].join(',');
  const raised = against.flatMap(({ objections }) => objections);
  const blockers = raised.filter(({ severity }) => severity === 'blocker').length;
  return [
    against.length > 0 && `negotiate_dissent rounds=${record.negotiation.length} providers=${providers}`,
    against.length > 0 && `negotiate_objections count=${raised.length} blockers=${blockers}`,
    gate !== undefined && `gate_fired gate_type=${gate} stage=${nameOfStage(record.stage)}`,
  ].filter((signal) => signal !== false);
}
