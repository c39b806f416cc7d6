import { setTimeout as delay } from 'node:timers/promises';
import { UserError } from '../core/errors.ts';
import { oneLine } from '../core/text.ts';
import { trialMerges } from '../git/ancestry.ts';
import type { Origin } from '../git/origin.ts';
import { ApiError } from './api.ts';
import type { Pull, Squash } from './forge.ts';
import { clipped, isFromDefaultBranch, type Pulls, TITLE_CHARS } from './pulls.ts';
import { conflicting, nameOf, requireHead, requireOpen } from './refusals.ts';

/** What a forge says while it is still working out whether a merge is possible, and also when it is not. */
const UNDECIDED = /try again later|is not mergeable|base branch was modified|merge conflicts?|in progress$/i;
const PATIENCE_MS = 30_000;

async function conflictsOf(origin: Origin, { base, headSha }: Pull): Promise<string[]> {
  const tip = await origin.peek(base);
  if (!tip) return [];
  for (const commit of [tip, headSha]) await origin.fetch(commit);
  return (await trialMerges(origin.access.repository.git, headSha, [tip]))[0]?.conflicts ?? [];
}

export async function merge(pulls: Pulls, origin: Origin, approved: Pull, squash: Squash): Promise<string> {
  const { headSha } = squash;
  const text = { headSha, title: oneLine(squash.title, TITLE_CHARS), message: clipped(squash.message) };
  const deadline = Date.now() + Math.min(PATIENCE_MS, origin.access.timeoutMs);
  const first = await pulls.get(approved);

  function vouchFor(pull: Pull): Pull {
    requireHead(pull, headSha);
    if (pull.base !== approved.base)
      throw new UserError(`${nameOf(pull)} now goes into ${pull.base}, not ${approved.base}. Approve the merge again.`);
    if (!pull.mergeSha) requireOpen(pull);
    return pull;
  }

  async function attempt(pull: Pull, tries: number): Promise<string> {
    if (pull.mergeSha) return pull.mergeSha;
    const answer = await pulls.dialect.squash(first.number, text).catch((error: Error) => error);
    if (typeof answer === 'string') return answer;
    // Whatever the answer was, the pull request says what has happened.
    const after = vouchFor(pulls.read(await pulls.get(pull)));
    if (after.mergeSha) return after.mergeSha;
    if (answer && !(answer instanceof ApiError && [405, 409].includes(answer.status))) throw answer;
    if (tries === 1) {
      const conflicts = await conflictsOf(origin, after).catch(() => []);
      if (conflicts.length > 0) throw conflicting(after, conflicts);
    }
    if ((answer && !UNDECIDED.test(answer.said)) || Date.now() > deadline)
      throw new UserError(
        `${nameOf(pull)} was not merged: ${answer?.said ?? 'it is still open'}. See ${pull.url}, and merge again.`,
      );
    await delay(Math.min(100 * 2 ** tries, 2000));
    return attempt(after, tries + 1);
  }

  const pull = vouchFor(pulls.read(first));
  const commit = await attempt(pull, 1);
  const tidy = async (): Promise<unknown> => (await origin.peek(pull.branch)) === headSha && origin.delete(pull.branch);
  // The merge stands whether or not its branch can be removed.
  if (!pull.fromFork && !isFromDefaultBranch(first)) await tidy().catch(() => {});
  return commit;
}
