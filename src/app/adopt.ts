import { UserError } from '../core/errors.ts';
import { candidateSchema } from '../core/ideas/candidate.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import { type PullTarget, pullIn, pullName } from '../core/ideas/pull.ts';
import type { Idea } from '../core/ideas/types.ts';
import { LIMITS } from '../core/limits.ts';
import { oneLine, unixLines } from '../core/text.ts';
import type { Forge, Pull } from '../forge/forge.ts';
import { openForge } from '../forge/open.ts';
import type { Repository } from '../git/repository.ts';
import { ideaIdOf, newEvent } from '../ledger/identity.ts';
import { Ledger, type LedgerView } from '../ledger/ledger.ts';
import { targetOf } from '../pipeline/observe.ts';
import { baseOf, loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { track } from './gate.ts';
import { redact } from './new-job.ts';
import { actorFor, type RepoOption, readLedger, repositoryFor } from './repository.ts';

const MOST_PULLS = 300;

/** `given` is a number or a URL or, on any forge, a branch. */
async function findPull(forge: Forge, given: string, base: () => Promise<string>): Promise<Pull> {
  if (forge.backend === 'local') {
    if (!(await forge.tip(given)))
      throw new UserError(`There is no branch "${oneLine(given)}". With the local backend, give a branch's name.`);
    return forge.pull({ number: null, branch: given, base: await base() });
  }
  const [, url, number] = /^(?:(https?:\/\/\S+\/pulls?\/)|#?)(\d{1,9})(?:[/#?]\S*)?$/.exec(given) ?? [];
  const pull = number
    ? await forge.pull({ number: Number(number), branch: '', base: '' })
    : (await forge.pulls(MOST_PULLS)).find(({ branch, state }) => branch === given && state === 'open');
  if (!pull) throw new UserError(`No open pull request has the branch "${oneLine(given)}". Give its number or URL.`);
  if (url && `${url}${number}`.toLowerCase() !== pull.url?.toLowerCase())
    throw new UserError(`${oneLine(given)} is not in the repository of this checkout's remote.`);
  return pull;
}

/** The live idea that has the pull request already. */
function ownerOf(view: LedgerView, target: PullTarget): Idea | undefined {
  const live = view.summaries().filter(({ status }) => status !== 'proposed' && !isSettled(status));
  return live
    .flatMap(({ idea_id }) => view.history(idea_id) ?? [])
    .find(({ events }) => pullName(pullIn(events) ?? { pr_url: null, branch: '' }) === pullName(target))?.idea;
}

async function record(
  context: Context,
  { root }: Repository,
  pull: Pull,
  target: PullTarget,
  actor: string,
  view: LedgerView,
): Promise<Idea> {
  const source_run_id = `adopt-${pull.number ?? pull.branch.replace(/[^\w.-]/g, '-')}`;
  // One that was closed and has been opened again is a new idea.
  const earlier = view.summaries().filter((idea) => idea.source_run_id === source_run_id && idea.status !== 'proposed');
  const source_candidate = `candidate-${earlier.length + 1}`;
  const idea_id = ideaIdOf(root, source_run_id, source_candidate);
  const candidate = candidateSchema.parse({
    title: redact(context, oneLine(pull.title || pull.branch, LIMITS.titleChars)),
    summary: redact(context, unixLines(pull.body)).trim().slice(0, LIMITS.summaryChars) || null,
    provenance: { adopted: pullName(target) },
  });
  const { head_sha, ...rest } = target;
  const targets = [{ ...rest, role: 'primary', status: 'succeeded', final_pr_head_sha: head_sha }];
  const outcome = { type: 'implementation', idea_id, status: 'succeeded', adopted: true, targets };
  const origin = { workspace_kind: 'repo', workspace_path: root, source_run_id, source_candidate };
  const { idea } = await new Ledger(root).append(idea_id, () => [
    newEvent({ idea_id, event: 'idea_proposed', actor, ...origin, candidate }, idea_id),
    newEvent({ idea_id, event: 'pr_adopted', actor, outcome }, idea_id),
  ]);
  return idea;
}

/** Brings an open pull request into the ledger as implemented. That approves nothing: its merge still needs the second gate. */
export async function adoptPull(
  context: Context,
  options: RepoOption & { pull: string; actor?: string },
): Promise<{ idea: Idea; created: boolean }> {
  const repository = await repositoryFor(context, options);
  const config = loadOptionalConfig(repository.root);
  const forge = await openForge(repository, context.env, config.pr.backend);
  if (forge.attention) throw new UserError(forge.attention);
  const pull = await findPull(forge, options.pull.trim(), async () => (await baseOf(repository, config)).branch);
  const target = targetOf(repository.root, forge, pull);
  if (pull.state !== 'open') throw new UserError(`${pullName(target)} is ${pull.state}, so there is nothing to adopt.`);
  const view = await readLedger(context, repository.root);
  const owner = ownerOf(view, target);
  if (owner) return { idea: owner, created: false };
  const idea = await record(
    context,
    repository,
    pull,
    target,
    await actorFor(context, repository, options.actor),
    view,
  );
  await track(context, repository, idea.idea_id);
  return { idea, created: true };
}
