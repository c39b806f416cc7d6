import { type BatchOptions, startBatch } from '../../app/batch.ts';
import type { Context } from '../../app/context.ts';
import type { PlainDecision } from '../../app/decisions.ts';
import { startDiscovery } from '../../app/discovery.ts';
import { fleetFor } from '../../app/fleet-case.ts';
import { decideFleetIdea, showFleetIdea } from '../../app/fleet-ideas.ts';
import { approveFleetMerge, mergeFleetIdea } from '../../app/fleet-merge.ts';
import { closeFleetPull, listFleetPulls, mergeFleetPull, readyFleetPull } from '../../app/fleet-pulls.ts';
import * as resuming from '../../app/fleet-resume.ts';
import { implementFleetApproved, mergeFleetApproved, syncFleetIdeas } from '../../app/fleet-unattended.ts';
import { exportTraining, trainingReadiness } from '../../app/training.ts';
import { lastName } from '../../core/fleet/batch.ts';
import { ideasCommand } from '../../core/fleet/names.ts';
import { pullName, shortSha } from '../../core/ideas/pull.ts';
import { shellLine } from '../../core/shell.ts';
import { count } from '../../core/text.ts';
import { renderFleetIdea, renderPulls, renderReadiness } from '../fleet-view.ts';
import { renderPlan } from '../idea-view.ts';
import { report, say, table } from '../output.ts';
import { describeRow, rowWentWrong, showItems, withFollowUp } from './batches.ts';
import { deciding, renderStatus } from './deciding.ts';
import { type FollowOptions, follow, showDetached } from './follow.ts';
import type { Handler } from './handler.ts';
import { unlessPaused } from './paused.ts';

const batchOf =
  (action: string): Handler<Omit<BatchOptions, 'action'> & FollowOptions> =>
  async (context, options, [fleet]) =>
    follow(context, (await startBatch(context, { ...options, action, fleet })).job_id, options);

export const fleetRun = batchOf('run');
export const fleetImplementAll = batchOf('implement-approved');
export const fleetSyncAll = batchOf('sync');

export const fleetDiscover: Handler<FollowOptions> = (context, options, [given]) =>
  unlessPaused(options, { paused: true }, async () => {
    const fleet = fleetFor(context, { fleet: given }).file;
    const { job_id, run_id } = await startDiscovery(context, { ...options, fleet, stage: 'all' });
    return options.detach ? showDetached(job_id, options, { run_id }) : follow(context, job_id, options);
  });

export const fleetShow: Handler = async (context, options, [id = '']) =>
  report(options, await showFleetIdea(context, { ...options, id }), renderFleetIdea);

export const fleetPlan: Handler = async (context, options, [id = '']) =>
  report(options, await resuming.planOfFleetIdea(context, { ...options, id }), renderPlan);

const decide = (name: PlainDecision) => deciding((context, options) => decideFleetIdea(context, name, options));

export const fleetApprove = decide('approve');
export const fleetReject = decide('reject');
export const fleetRevoke = decide('revoke');
export const fleetImplement = decide('implement');
export const fleetRequestChanges = decide('request-changes');
export const fleetResume = deciding(resuming.resumeFleetIdea);
export const fleetRepairRun = deciding(resuming.repairFleetRun);
export const fleetCancelPaused = deciding(resuming.cancelFleetPaused);
export const fleetMerge = deciding(mergeFleetIdea);
export const fleetApproveMerge = deciding(approveFleetMerge, (result) => {
  const heads = result.targets.map((pull) => [
    `  ${lastName(pull.repo)}`,
    pullName(pull),
    shortSha(pull.head_sha),
    `into ${pull.base_branch}`,
  ]);
  return `${renderStatus(result)} The merge approval holds for:\n${table(heads)}`;
});

export const fleetImplementApproved: Handler = (context, options) =>
  unlessPaused(options, [], async () => showItems(options, await implementFleetApproved(context, options)));

export const fleetMergeApproved: Handler = (context, options) =>
  unlessPaused(options, [], async () => showItems(options, await mergeFleetApproved(context, options)));

export const fleetSync: Handler<FollowOptions> = async (context, options, [id]) => {
  const synced = await syncFleetIdeas(context, { ...options, id });
  const ideas = await Promise.all(
    synced.map(async ({ targets, ...idea }) => ({
      ...idea,
      targets: await Promise.all(
        targets.map((row) => withFollowUp(context, { repo: row.root, detach: options.detach }, row)),
      ),
    })),
  );
  const rows = ideas.flatMap(({ targets, ...idea }) => [
    [idea.idea_id, idea.status, describeRow(idea)],
    ...targets.map((row) => [`  ${lastName(row.root)}`, row.status, describeRow(row)]),
  ]);
  report(options, ideas, () => table(rows) || 'No pull request is open.');
  if (ideas.some(({ error, targets }) => error || targets.some(rowWentWrong))) process.exitCode = 1;
};

type PullOptions = FollowOptions & Partial<Record<'approve' | 'merge' | 'close' | 'fleet', string>>;

async function markReady(context: Context, options: PullOptions, pull: string): Promise<void> {
  report(options, await readyFleetPull(context, { ...options, pull }), ({ idea_id, fleet_idea_id, repo, ...row }) => {
    const gate = fleet_idea_id
      ? `${ideasCommand(options.fleet ?? fleetFor(context, options).file)} approve-merge ${fleet_idea_id}`
      : `e3d-pilot ideas ${idea_id ? `approve-merge ${idea_id}` : `adopt ${row.pr_number}`} --repo ${shellLine([repo])}`;
    return `${pullName(row)} is ready for review. That approves no merge. For that: ${gate}`;
  });
}

export const fleetPulls: Handler<PullOptions> = async (context, given, [fleet]) => {
  const options = { ...given, fleet };
  const { approve, merge, close } = options;
  if (approve !== undefined) return markReady(context, options, approve);
  if (merge !== undefined)
    return follow(context, (await mergeFleetPull(context, { ...options, pull: merge })).job_id as string, options);
  if (close !== undefined)
    return report(
      options,
      await closeFleetPull(context, { ...options, pull: close }),
      (row) => `${pullName(row)} is closed.`,
    );
  const { pulls, unreadable } = await listFleetPulls(context, options);
  report(options, pulls, renderPulls);
  for (const { repo, reason } of unreadable) say(`error: ${lastName(repo)}: ${reason}`);
  if (unreadable.length > 0) process.exitCode = 1;
};

export const fleetReadiness: Handler = async (context, options, [fleet]) =>
  report(options, trainingReadiness(context, { ...options, fleet }), renderReadiness);

export const fleetExport: Handler = async (context, options, [fleet]) =>
  report(
    options,
    exportTraining(context, { ...options, fleet }),
    ({ path, record_counts, cutoff, redactions, filters }) => {
      const counts = Object.entries(record_counts).map(([name, records]) => `${records} ${name}`);
      const hidden = count(redactions.secret_replacements, 'secret');
      const span = filters.week_is_over
        ? `what happened before ${cutoff}`
        : `all so far, and ${filters.week} is not over`;
      return `Wrote ${counts.join(', ')} records to ${path}\nThey hold ${span}. Hidden: ${hidden}.`;
    },
  );
