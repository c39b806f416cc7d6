import { type Comparison, type IdeaNote, JEV, type Repeat } from '../core/discovery/types.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import type { Ref } from '../core/job.ts';
import { oneLine } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf } from '../jobs/workspace.ts';
import { newEvent } from '../ledger/identity.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import type { IdeaSummary } from '../ledger/summary.ts';

/** These keep a question within Jev's 32,000 tokens and 255 options. */
const MOST_OTHERS = 100;
const IDEA_CHARS = 500;

const wordsOf = (text: string): Set<string> => new Set(text.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu));

/** When there are too many to show: those whose titles share most words with the subjects, and then the newest. */
function nearest(live: IdeaSummary[], subjects: IdeaNote[]): IdeaSummary[] {
  const words = wordsOf(subjects.map(({ text }) => text).join(' '));
  return live
    .map((idea) => ({ idea, shared: [...wordsOf(idea.title ?? '')].filter((word) => words.has(word)).length }))
    .sort((one, other) => other.shared - one.shared || other.idea.created_at.localeCompare(one.idea.created_at))
    .slice(0, MOST_OTHERS)
    .map(({ idea }) => idea);
}

/** The questions that check the new ideas: one for all of them, or for Jev one each. None if there is nothing to compare. */
export function prepareComparisons(job: Job, checker: string, ideas: string[]): Promise<Ref[]> {
  return job.once('comparisons', async () => {
    const ledger = ledgerOf(job);
    requireUnpaused(ledger.repo, ledger.kind);
    const view = await ledger.read();
    const noteOn = (id: string): IdeaNote => {
      const { title, summary } = view.history(id)?.idea ?? {};
      return { id, text: oneLine(job.redact([title, summary].filter(Boolean).join(': ')), IDEA_CHARS) };
    };
    const live = view.summaries().filter(({ idea_id, status }) => !isSettled(status) && !ideas.includes(idea_id));
    const compare = (subjects: IdeaNote[], earlier: IdeaNote[] = []): Comparison => ({
      subjects,
      others: [...nearest(live, subjects).map(({ idea_id }) => noteOn(idea_id)), ...earlier.slice(0, MOST_OTHERS / 2)],
    });
    const subjects = ideas.map(noteOn);
    const comparisons =
      checker === JEV ? subjects.map((one, index) => compare([one], subjects.slice(0, index))) : [compare(subjects)];
    return comparisons
      .filter(({ subjects, others }) => subjects.length + others.length > 1)
      .map((comparison, index) => job.writeJson(`comparisons/${index + 1}.json`, comparison));
  });
}

export async function noteRepeats(job: Job, repeats: Repeat[]): Promise<void> {
  const ledger = ledgerOf(job);
  for (const { idea_id, duplicate_of, confidence } of repeats) {
    const text = `possible semantic duplicate of ${duplicate_of}, confidence ${confidence} — does not block this idea`;
    const note = { idea_id, event: 'note_appended', actor: 'system', kind: 'finding', text } as const;
    await ledger.append(idea_id, () => [newEvent(note, `${job.id} ${idea_id}`)]);
  }
}
