import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import { publishedRuns } from '../core/provenance/commits.ts';
import { isDefect } from '../core/provenance/defects.ts';
import { groupBy, runOf } from '../core/provenance/run.ts';
import { type JudgedRun, type Stats, statsOf } from '../core/provenance/stats.ts';
import type { Job } from '../jobs/job.ts';
import { knownPlaces } from '../jobs/places.ts';
import { acceptedJobs, archivedJobs } from '../jobs/registry.ts';
import { Ledger } from '../ledger/ledger.ts';
import { HISTORY, readHistory } from '../provenance/history-file.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { runsIn } from './provenance.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** For the last published run of each idea, whether a defect has been recorded on that idea. */
function defectsIn(context: Context, root: string): Map<unknown, boolean> {
  try {
    const verdicts = Array.from(new Ledger(root).histories(), ({ idea, events }) => {
      return [publishedRuns(events).at(-1)?.run_id, (idea.notes ?? []).some(({ text }) => isDefect(text))] as const;
    });
    return new Map(verdicts);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    context.say(`Its defects are not counted: ${error.message}`);
    return new Map();
  }
}

function runsOf(context: Context, root: string | undefined, jobs: Job[]): JudgedRun[] {
  if (!root || !existsSync(root)) {
    const histories = jobs.map((job) => ({ id: job.id, entries: readHistory(job.path(HISTORY)) }));
    return histories.flatMap(({ id, entries }) => (entries.length > 0 ? [runOf(id, entries, {})] : []));
  }
  const [store, defects] = [runsIn(context, root), defectsIn(context, root)];
  const ids = new Set([...store.ids(), ...jobs.map(({ id, record }) => record.run_id ?? id)]);
  return [...ids].flatMap((id) => store.read(id) ?? []).map((run) => ({ ...run, defective: defects.get(run.run_id) }));
}

/** A clone has a run's committed files, and a repository that was moved leaves its history in the job's folder too. */
function distinct(copies: JudgedRun[]): JudgedRun[] {
  const fullest = copies.toSorted(
    (one, other) => other.calls.length - one.calls.length || other.negotiation.length - one.negotiation.length,
  );
  const byMark = new Map<string, JudgedRun>();
  for (const run of fullest) {
    // Repositories of one name give the same ids to different runs.
    const marks = [run.started_at, run.negotiation[0]?.recorded_at].flatMap((at) =>
      typeof at === 'string' ? `${run.run_id} ${at}` : [],
    );
    const kept = marks.map((mark) => byMark.get(mark)).find(Boolean) ?? run;
    kept.defective ||= run.defective ?? kept.defective;
    for (const mark of marks.length > 0 ? marks : [run.run_id]) byMark.set(mark, kept);
  }
  return [...new Set(byMark.values())];
}

/** How each provider and model has done: in this home folder's jobs and the enclosing repository, or only in `repo`. */
export async function stats(context: Context, options: RepoOption): Promise<Stats> {
  const here = await repositoryFor(context, options).catch((error) => {
    if (options.repo !== undefined || !(error instanceof UserError)) throw error;
  });
  const home = homePath(context.env);
  const jobs = groupBy([...acceptedJobs(home), ...archivedJobs(home)], (job) => job.record.repo);
  const known = [...jobs.keys(), ...knownPlaces(home).flatMap(({ repo }) => repo ?? [])];
  const roots = new Set([here?.root, ...(options.repo === undefined ? known : [])]);
  const copies = [...roots].flatMap((root) => runsOf(context, root, jobs.get(root) ?? []));
  return statsOf(distinct(copies.filter(({ calls, negotiation }) => calls.length + negotiation.length > 0)));
}
