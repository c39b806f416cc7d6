import { statSync } from 'node:fs';
import type { FailureKind } from '../core/errors.ts';
import type { CallResult, Ending } from '../core/job.ts';
import { type Entry, ofType, spentIn } from '../core/provenance/history.ts';
import { groupBy } from '../core/provenance/run.ts';
import { parseProviderSpec } from '../core/provider-spec.ts';
import { oneLine } from '../core/text.ts';
import type { DebateOutcome } from '../debates/close.ts';
import { landingsOf } from '../executor/landed.ts';
import { stateOf, tasksOf } from '../executor/state.ts';
import type { Job } from '../jobs/job.ts';
import { progressOf } from '../jobs/progress.ts';
import { newEvent } from '../ledger/identity.ts';
import { jobTally } from '../spend/governor.ts';
import { totalsOf } from '../spend/report.ts';
import type { UsageRow } from '../spend/tally.ts';
import { sha256 } from '../system/digest.ts';
import { namesIn } from '../system/files.ts';
import { HISTORY, readHistory } from './history-file.ts';

// What was paid for is read from the job's folder, which has it even when Temporal's database was lost in mid-run.

const iso = (milliseconds = Date.now()): string => new Date(milliseconds).toISOString();

export function jobEntry(job: Job): Entry<'job'> {
  const { kind, label, created_at, idea_id = null, run_id = job.id } = job.record;
  return { id: job.id, type: 'job', at: created_at, kind, label: job.redact(label), job: job.id, run_id, idea_id };
}

function callEntry(job: Job, call: string, rows: UsageRow[], at: string): Entry<'call'> {
  const result = job.find<CallResult<{ approved?: boolean } | null>>(`calls/${call}.json`);
  const failures = job.find<FailureKind[]>(`calls/${call}.failures.json`) ?? [];
  const answer = result?.ok ? result : undefined;
  const digestOf = (ending: string): string | null =>
    job.has(`calls/${call}.${ending}`) ? sha256(job.read(`calls/${call}.${ending}`)) : null;
  const row = rows.at(-1);
  const asked = (result?.provider ?? row?.provider) as string;
  const cutOff = rows.length > failures.length;
  return {
    id: `${job.id}/${call}`,
    type: 'call',
    at,
    call,
    stage: row?.stage ?? null,
    task: row?.task ?? null,
    asked,
    provider: row?.provider ?? parseProviderSpec(asked)?.name ?? asked,
    model: answer?.model ?? row?.model ?? null,
    outcome: result ? (result.ok ? 'answered' : result.kind) : (!cutOff && failures.at(-1)) || 'interrupted',
    attempts: Math.max(rows.length, failures.length),
    failures: result && !result.ok && result.reply ? [...failures, result.kind] : failures,
    seconds: answer?.seconds ?? null,
    usage: spentIn([totalsOf(rows)]),
    prompt_sha256: answer?.promptSha256 ?? digestOf('prompt.md'),
    reply_sha256: answer?.replySha256 ?? digestOf('reply.md'),
    approved: answer?.brief?.approved,
  };
}

function callEntries(job: Job): Entry<'call'>[] {
  const calls = groupBy(jobTally(job).rows.values(), ({ key }) => key.slice(job.id.length + 1, key.lastIndexOf('.')));
  // Only its result says whose call was refused before it was metered. A resume removes that, and the entry made then stands.
  for (const name of namesIn(job.path('calls'))) {
    const call = /^(.*)\.failures\.json$/.exec(name)?.[1];
    if (call && !calls.has(call) && job.has(`calls/${call}.json`)) calls.set(call, []);
  }
  const progress = progressOf(job);
  const began = new Map(progress.toReversed().map(({ key, at }) => [key, at]));
  return [...calls]
    .filter(([, rows]) => rows.every(({ settled }) => settled))
    .map(([call, rows]) => callEntry(job, call, rows, iso(began.get(call))));
}

function taskEntries(job: Job): Entry<'task'>[] {
  const landings = new Map(landingsOf(job).map((landing, index) => [landing.task, { ...landing, place: index + 1 }]));
  return tasksOf(job).flatMap(({ id, title, role }): Entry<'task'> | [] => {
    const { status, failures = 0, attempt } = stateOf(job, id);
    const landing = landings.get(id);
    if (attempt === 0) return [];
    return {
      id: `${job.id}/task/${id}`,
      type: 'task',
      at: iso(),
      task: id,
      title: oneLine(job.redact(title)),
      role,
      status: landing ? 'verified' : status,
      failed_attempts: failures,
      commit: landing?.changed ? landing.commit : null,
      landed: landing?.place ?? null,
    };
  });
}

/** Tasks that were on record before the coding started over. Their commits are no longer part of the run. */
function setAsideEntries(job: Job): Entry<'task'>[] {
  const current = new Set(tasksOf(job).map(({ id }) => id));
  return ofType(readHistory(job.path(HISTORY)), 'task')
    .filter(({ task }) => !current.has(task))
    .map((entry) => ({ ...entry, commit: null, landed: null }));
}

/** A live job's finished calls, and the tasks that it has begun. */
export const workEntries = (job: Job): Entry[] => [
  jobEntry(job),
  ...callEntries(job),
  ...taskEntries(job),
  ...setAsideEntries(job),
];

function debateEntry(job: Job, { summary }: DebateOutcome): Entry<'debate'> {
  const { idea_id } = job.record;
  return {
    id: `${job.id}/debate`,
    type: 'debate',
    at: iso(),
    consensus: summary.consensus,
    event_id: idea_id ? newEvent({ idea_id, event: 'note_appended', actor: '' }, job.id).event_id : null,
    seats: summary.positions
      .filter(({ last_round }) => last_round > 1)
      .map(({ provider, changed, why_changed }) => ({
        asked: provider,
        moved: why_changed !== null,
        reworded: changed,
      })),
  };
}

export function endingEntries(job: Job, { state, reason }: Ending, result: unknown): Entry[] {
  // A job that is taken up again is accepted anew, and so has another ending.
  const leg = statSync(job.path('accepted'), { throwIfNoEntry: false })?.mtimeMs;
  const why = reason ? oneLine(job.redact(reason), 600) : null;
  return [
    ...(job.record.kind === 'debate' && result ? [debateEntry(job, result as DebateOutcome)] : []),
    { id: `${job.id}/ending/${Math.round(leg ?? 0)}`, type: 'ending', at: iso(), state, reason: why },
  ];
}
