import { resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { pipelineSettings } from '../core/settings.ts';
import { oneLine } from '../core/text.ts';
import { ask } from '../git/git.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { Ledger, type LedgerView } from '../ledger/ledger.ts';
import { IDEA_ID, type IdeaHistory } from '../ledger/replay.ts';
import { catchUp } from '../pipeline/outcome.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';

export interface RepoOption {
  /** Any folder inside the repository. Default: the working folder. */
  repo?: string;
}

export function repositoryFor({ cwd, env }: Context, { repo = '.' }: RepoOption): Promise<Repository> {
  return openRepository(resolve(cwd, repo), env);
}

export async function readLedger(context: Context, root: string): Promise<LedgerView> {
  const ledger = new Ledger(root);
  const view = await ledger.read();
  if (view.tornBytes > 0) {
    context.say(
      `${ledger.file} ends with ${view.tornBytes} bytes of an unfinished write. They are ignored, and the next write sets them aside in events.torn.`,
    );
  }
  return view;
}

/** Finds an idea by its id, or by any prefix that only one has. */
export async function findIdea(context: Context, root: string, given: string): Promise<IdeaHistory> {
  const view = await readLedger(context, root);
  const prefix = given.startsWith('idea-') ? given : `idea-${given}`;
  const matches = IDEA_ID.test(prefix)
    ? [prefix]
    : view.ids().filter((id) => prefix !== 'idea-' && id.startsWith(prefix));
  if (matches.length > 1) throw new UserError(`"${given}" matches ${matches.length} ideas. Give more of the id.`);
  const history = matches[0] && view.history(matches[0]);
  if (!history) throw new UserError(`There is no idea "${given}" in ${root}. See "e3d-pilot ideas list".`);
  return catchUp(homePath(context.env), root, history);
}

export async function actorFor({ env }: Context, { git }: Repository, given?: string): Promise<string> {
  const name =
    given?.trim() || pipelineSettings.actor.read(env) || (await ask(git, ['config', 'user.email'])) || env.USER;
  return oneLine(name || 'unknown', 200);
}

/** Checks a value that must be one of a few words. */
export function oneOf<Word extends string>(subject: string, given: string, words: readonly Word[]): Word {
  const word = words.find((known) => known === given);
  if (!word) throw new UserError(`Unknown ${subject} "${oneLine(given, 60)}". Use one of: ${words.join(', ')}.`);
  return word;
}
