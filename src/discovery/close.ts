import { candidateOf } from '../core/discovery/candidate.ts';
import {
  type Absence,
  type CheckRecord,
  candidateId,
  type DiscoveryRecord,
  FACTS,
  type Facts,
  type Focus,
  type Repeat,
} from '../core/discovery/types.ts';
import { rootMessage } from '../core/errors.ts';
import type { Candidate } from '../core/ideas/candidate.ts';
import type { CallResult, Ending } from '../core/job.ts';
import { tearDown } from '../executor/teardown.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf, workspaceOf } from '../jobs/workspace.ts';
import { jobTally } from '../spend/governor.ts';
import { type Totals, totalsOf } from '../spend/report.ts';
import { NO_FORGE } from './facts.ts';
import { requestOf } from './findings.ts';
import { type Settled, settledOf } from './ideation.ts';
import { folderOfRun } from './runs.ts';

export interface CandidateResult extends Pick<Candidate, 'rank' | 'title' | 'repos' | 'scores' | 'dedup_rationale'> {
  candidate_id: string;
  /** Null for a duplicate. */
  idea_id: string | null;
  /** False for a duplicate, and for an idea that was recorded before. */
  created: boolean;
  duplicate: boolean;
  approvable: boolean;
  /** Why it is not approvable. */
  obstacle: string | null;
  provider: string | null;
}

export interface CheckResult {
  repeats: Repeat[];
  warnings: string[];
}

export interface DiscoveryResult extends CheckResult {
  job_id: string;
  run_id: string;
  run_dir: string;
  focus: Focus;
  /** Null for a fleet, whose file is then in `fleet`. */
  head_sha: string | null;
  fleet?: string;
  /** Best first. Null when the run did not get as far as ideas. */
  candidates: CandidateResult[] | null;
  selected: string | null;
  model_selected: string | null;
  /** The selected candidate's idea. */
  idea_id: string | null;
  reason: string | null;
  /** Members of a panel that gave no answer. */
  absent: Absence[];
  usage: Totals;
}

function checkResult({ repeats = [], problems = [] }: Partial<CheckRecord> = {}): CheckResult {
  return {
    repeats,
    warnings: [...new Set(problems)].map((problem) => `The check for repeats is incomplete: ${problem}`),
  };
}

function choiceOf({ slate, ideas }: Settled) {
  const named = (pick?: number | null): string | null => (typeof pick === 'number' ? candidateId(pick) : null);
  const candidates = slate.suggestions.map((suggestion): CandidateResult => {
    const { number, duplicate = false, provider = null } = suggestion;
    const { rank, title, repos, scores, dedup_rationale, validation } = candidateOf(suggestion, slate);
    const { idea_id = null, created = false } = ideas[number] ?? {};
    const approvable = !duplicate && validation.approvable;
    const about = { rank, title, repos, scores, dedup_rationale, provider };
    return {
      candidate_id: candidateId(number),
      idea_id,
      created,
      duplicate,
      approvable,
      obstacle: validation.eligibility_reason,
      ...about,
    };
  });
  const best = candidates.find(({ candidate_id, idea_id }) => idea_id && candidate_id === named(slate.selected));
  const isVoid = !best && named(slate.selected);
  return {
    candidates,
    selected: best?.candidate_id ?? null,
    model_selected: named(slate.modelSelected),
    idea_id: best?.idea_id ?? null,
    reason: isVoid ? `The run selected ${isVoid}, which is a duplicate or missing.` : (slate.reason ?? null),
  };
}

const NO_CHOICE = { candidates: null, selected: null, model_selected: null, idea_id: null, reason: null };

export function closeDiscovery(job: Job, ending: Ending, record: Partial<DiscoveryRecord> = {}): Promise<Ending> {
  return closeJob(job, ending, async () => {
    const { runId, focus, unavailable, fleet } = requestOf(job);
    const failed = (['discover', 'ideate', 'score'] as const).flatMap((stage) =>
      (record[stage] ?? []).flatMap((call: CallResult) =>
        call.ok ? [] : [{ stage, provider: call.provider, reason: call.reason }],
      ),
    );
    const { repeats, warnings } = checkResult(record.check);
    for (const { heading, gap } of Object.values(job.find<Facts>(FACTS) ?? {}))
      if (gap && gap !== NO_FORGE) warnings.push(`${heading} could not be read: ${gap}`);
    if (record.untracked) warnings.push(record.untracked);
    await tearDown(job).catch((error) => warnings.push(`Its worktree was left in place: ${rootMessage(error)}`));
    const settled = ending.state === 'succeeded' && settledOf(job);
    const result: DiscoveryResult = {
      job_id: job.id,
      run_id: runId,
      run_dir: folderOfRun(ledgerOf(job), runId),
      focus,
      head_sha: fleet ? null : workspaceOf(job).baseSha,
      fleet: job.record.fleet,
      ...(settled ? choiceOf(settled) : NO_CHOICE),
      repeats,
      absent: [...unavailable, ...failed],
      warnings,
      usage: totalsOf(jobTally(job).rows.values()),
    };
    return { ...ending, result };
  });
}

export const closeDedup = (job: Job, ending: Ending, record?: CheckRecord): Promise<Ending> =>
  closeJob(job, ending, async () => ({ ...ending, result: checkResult(record) }));
