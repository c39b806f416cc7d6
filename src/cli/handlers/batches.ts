import type { Context } from '../../app/context.ts';
import { showIdea } from '../../app/ideas.ts';
import { type Synced, syncIdeas } from '../../app/sync.ts';
import * as unattended from '../../app/unattended.ts';
import { pullName, shortSha } from '../../core/ideas/pull.ts';
import { oneLine } from '../../core/text.ts';
import { report, table } from '../output.ts';
import type { Handler } from './handler.ts';
import { unlessPaused } from './paused.ts';

const wentWrong = ({ state }: unattended.BatchItem): boolean =>
  state !== 'succeeded' && state !== 'skipped' && state !== 'running';

function describeItem({ reason, result, job_id }: unattended.BatchItem): string {
  if (result?.unchanged) return 'nothing needed changing';
  return oneLine(reason ?? (result?.branch ? pullName({ ...result, branch: result.branch }) : (job_id ?? '')), 400);
}

export function showItems(options: { json?: boolean }, items: unattended.BatchItem[]): void {
  report(options, items, () =>
    items.length === 0
      ? 'No idea is approved and waiting.'
      : table(items.map((item) => [item.idea_id, item.state, describeItem(item)])),
  );
  if (items.some(wentWrong)) process.exitCode = 1;
}

export const implementApproved: Handler = (context, options) =>
  unlessPaused(options, [], async () => showItems(options, await unattended.implementApproved(context, options)));

type Row = Synced & { follow_up?: unattended.BatchItem };

export function describeRow({ event, observation, held, error, job_id, follow_up }: Row): string {
  const checks = observation?.checks;
  const facts = [
    error && `error: ${error}`,
    observation &&
      `${observation.is_draft && observation.pr_state === 'open' ? 'draft' : observation.pr_state} at ${shortSha(observation.head_sha)}`,
    checks?.total && `checks: ${checks.passed} passed, ${checks.failed} failed, ${checks.pending} pending`,
    event === 'merge_approval_invalidated' && 'its merge approval is void',
    job_id && `follow-up ${follow_up ? `${follow_up.state}: ${describeItem(follow_up)}` : job_id}`,
    held,
  ];
  return oneLine(facts.filter(Boolean).join('; '), 1000);
}

export async function withFollowUp<Seen extends Synced>(
  context: Context,
  { repo, detach }: { repo?: string; detach?: boolean },
  row: Seen,
): Promise<Seen & Row> {
  if (!row.job_id || detach) return row;
  const follow_up = await unattended.awaitItem(context, row.idea_id, row.job_id);
  const { status } = await showIdea(context, { repo, id: row.idea_id });
  return { ...row, status, follow_up };
}

export const rowWentWrong = ({ error, follow_up }: Row): boolean =>
  Boolean(error || (follow_up && wentWrong(follow_up)));

export const sync: Handler<{ detach?: boolean }> = async (context, options, [id]) => {
  const synced = await syncIdeas(context, { ...options, id });
  const rows = await Promise.all(synced.map((row) => withFollowUp(context, options, row)));
  report(options, rows, () =>
    rows.length === 0
      ? 'No pull request is open.'
      : table(rows.map((row) => [row.idea_id, row.status, describeRow(row)])),
  );
  if (rows.some(rowWentWrong)) process.exitCode = 1;
};
