import { discoverySettings } from '../core/discovery/settings.ts';
import { type DedupInput, JEV } from '../core/discovery/types.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import type { Idea } from '../core/ideas/types.ts';
import { JOB_INPUT } from '../core/job.ts';
import { oneLine } from '../core/text.ts';
import type { Place } from '../jobs/places.ts';
import { acceptJob } from '../jobs/registry.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { randomHex } from '../system/digest.ts';
import type { Context } from './context.ts';
import { checkCanStart, newJob } from './new-job.ts';

/** Who checks new ideas for repeats in other words, if anyone does. */
export function checkerOf({ env }: Context, config: { providers?: { dedup?: string } }): string | undefined {
  const { jevKey } = discoverySettings;
  return jevKey.read(env) || env[`${jevKey.name}_FILE`] ? JEV : config.providers?.dedup;
}

/** Starts the check of one new idea, and returns its job's id. With nothing to compare it to, no engine is needed. */
export async function startDedup(
  context: Context,
  ledger: Ledger,
  owner: Place,
  idea: Idea,
  checker: string,
): Promise<string | undefined> {
  const { idea_id } = idea;
  const ideas = (await ledger.read()).summaries();
  if (!ideas.some((other) => other.idea_id !== idea_id && !isSettled(other.status))) return undefined;
  requireUnpaused(ledger.repo, ledger.kind);
  checkCanStart(context, 1);
  const session = await context.session();
  const job = newJob(context, {
    id: `dedup-${randomHex(12)}`,
    kind: 'dedup',
    label: oneLine(idea.title ?? idea_id, 100),
    summary: `Check whether ${idea_id} is a repeat`,
    ...owner,
    idea_id,
  });
  job.writeJson(JOB_INPUT, { job: job.id, checker, ideas: [idea_id] } satisfies DedupInput);
  acceptJob(job);
  await session.startJob(job);
  return job.id;
}
