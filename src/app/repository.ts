import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { pipelineSettings } from '../core/settings.ts';
import { oneLine } from '../core/text.ts';
import { ask, type Git, gitIn } from '../git/git.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { Ledger, type LedgerPlace, type LedgerView, ledgerAt } from '../ledger/ledger.ts';
import { IDEA_ID, type IdeaHistory } from '../ledger/replay.ts';
import { catchUp } from '../pipeline/outcome.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';

export interface RepoOption {
  /** Any folder inside the repository. Default: the working folder. */
  repo?: string;
  /** The path of a fleet's file. Verbs that take their ledger from `ledgerFor` then work on that fleet's. */
  fleet?: string;
}

export async function repositoryFor({ cwd, env, opened }: Context, { repo = '.' }: RepoOption): Promise<Repository> {
  const known = opened?.get(repo);
  return known && existsSync(known.gitDir) ? known : openRepository(resolve(cwd, repo), env);
}

export async function ledgerFor(context: Context, options: RepoOption): Promise<Ledger> {
  if (options.fleet === undefined) return new Ledger((await repositoryFor(context, options)).root);
  const file = resolve(context.cwd, options.fleet);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new UserError(`${file} is not a file. Give the path of the fleet's JSON file.`);
  return new Ledger(realpathSync(dirname(file)), 'fleet');
}

/** Git in the ledger's folder, which for a fleet may be no repository. */
export const gitAt = ({ env }: Context, { repo }: Ledger): Git => gitIn(repo, env);

/** The idea, with the outcome of a run that ended while its ledger was away. */
export async function caughtUp({ env }: Context, ledger: Ledger, history: IdeaHistory): Promise<IdeaHistory> {
  return ledger.kind === 'repo' ? catchUp(homePath(env), ledger.repo, history) : history;
}

export async function readLedger(context: Context, place: LedgerPlace): Promise<LedgerView> {
  const ledger = ledgerAt(place);
  const view = await ledger.read();
  if (view.tornBytes > 0) {
    context.say(
      `${ledger.file} ends with ${view.tornBytes} bytes of an unfinished write. They are ignored, and the next write sets them aside in events.torn.`,
    );
  }
  return view;
}

/** Finds an idea by its id, or by any prefix that only one has. */
export async function findIdea(context: Context, place: LedgerPlace, given: string): Promise<IdeaHistory> {
  const ledger = ledgerAt(place);
  const view = await readLedger(context, ledger);
  const prefix = given.startsWith('idea-') ? given : `idea-${given}`;
  const matches = IDEA_ID.test(prefix)
    ? [prefix]
    : view.ids().filter((id) => prefix !== 'idea-' && id.startsWith(prefix));
  if (matches.length > 1) throw new UserError(`"${given}" matches ${matches.length} ideas. Give more of the id.`);
  const history = matches[0] && view.history(matches[0]);
  if (!history) throw ledger.noSuchIdea(`"${given}"`);
  return caughtUp(context, ledger, history);
}

export async function actorFor({ env }: Context, { git }: { git: Git }, given?: string): Promise<string> {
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
