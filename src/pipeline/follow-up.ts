import type { LedgerEvent } from '../core/ideas/types.ts';
import { count, fenced, oneLine, paragraphs, tail } from '../core/text.ts';
import type { Forge } from '../forge/forge.ts';
import type { Sighting } from './observe.ts';

const MOST_CHECKS = 5;
const MOST_REMARKS = 30;
const LOG_CHARS = 12_000;
const REMARK_CHARS = 6000;

export interface FollowUp {
  /** Each is answered once, for good. */
  causes: string[];
  /** For the ledger, so it holds no log or comment. */
  note: string;
  feedback: string;
}

/** What has come up on the pull request that no follow-up has answered yet. */
export async function followUpFor(
  forge: Forge,
  { pull, checks }: Sighting,
  events: LedgerEvent[],
): Promise<FollowUp | undefined> {
  const answered = new Set(events.flatMap(({ causes }) => causes ?? []));
  // One repair for each head, with every failure in it, however often its checks are run again.
  const checksCause = `checks:${pull.headSha}`;
  const due = !answered.has(checksCause) && checks.every(({ state }) => state !== 'pending');
  const failed = due ? checks.filter(({ state }) => state === 'failed').slice(0, MOST_CHECKS) : [];
  const [logs, all] = await Promise.all([Promise.all(failed.map((check) => check.log())), forge.remarks(pull)]);
  const remarks = all.filter(({ id }) => !answered.has(`remark:${id}`)).slice(0, MOST_REMARKS);
  if (failed.length + remarks.length === 0) return undefined;
  return {
    causes: [...(failed.length > 0 ? [checksCause] : []), ...remarks.map(({ id }) => `remark:${id}`)],
    note: `${count(failed.length, 'failed check')}, ${count(remarks.length, 'comment')}`,
    feedback: paragraphs(
      ...failed.map(
        ({ name }, index) => `The check "${oneLine(name)}" failed:\n\n${fenced(tail(logs[index] ?? '', LOG_CHARS))}`,
      ),
      ...remarks.map(
        ({ author, where, text }) =>
          `${oneLine(author)}, who has write access, wrote${where ? ` on ${oneLine(where)}` : ''}:\n\n${fenced(text.slice(0, REMARK_CHARS))}`,
      ),
      'Change nothing for a comment that asks for nothing, or for a failure that the code did not cause.',
    ),
  };
}
