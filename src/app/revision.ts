import { UserError } from '../core/errors.ts';
import { type KnownPull, pullName } from '../core/ideas/pull.ts';
import type { Revision } from '../core/run.ts';
import { paragraphs } from '../core/text.ts';
import type { Forge } from '../forge/forge.ts';
import { ask } from '../git/git.ts';
import { STATE_FOLDER } from '../ledger/layout.ts';
import { observeOpen } from '../pipeline/observe.ts';
import { runsOf } from '../pipeline/runs.ts';
import type { Case } from './gate.ts';

/** Where a run on an open pull request starts: at its present head, so that nobody's push is lost. */
export async function revisionOf({ repository, idea }: Case, forge: Forge, known: KnownPull): Promise<Revision> {
  const { pull, target } = await observeOpen(forge, known);
  if (pull.fromFork) throw new UserError(`${pullName(known)} comes from a fork, which only its author can change.`);
  await forge.fetchHead(pull);
  const base = await forge.tip(pull.base);
  const forkSha = base && (await ask(repository.git, ['merge-base', base, pull.headSha]));
  if (!forkSha) {
    throw new UserError(
      `${pull.branch} shares no history with ${pull.base} here. If this clone is shallow, run "git fetch --unshallow".`,
    );
  }
  return { pull: target, forkSha, restore: idea.status === 'implementing' ? 'changes_requested' : idea.status };
}

/** The spec that the branch was last built to, from its own audit files. An adopted one has only its description. */
export async function specOnBranch({ repository, idea, events }: Case, head: string): Promise<string> {
  for (const run of runsOf({ events }).reverse()) {
    const blob = await ask(repository.git, [
      'rev-parse',
      '--quiet',
      '--verify',
      `${head}:${STATE_FOLDER}/runs/${run}/spec-final.md`,
    ]);
    if (blob) return `${await repository.git(['cat-file', 'blob', blob])}\n`;
  }
  return paragraphs(`# ${idea.title}`, idea.summary ?? undefined);
}
