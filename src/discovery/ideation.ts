import { existsSync, renameSync } from 'node:fs';
import { join, relative } from 'node:path';
import { candidateOf } from '../core/discovery/candidate.ts';
import { isEligible, markRepeats, mergeSlates, withSelection } from '../core/discovery/rank.ts';
import { parseSlate, renderSlate } from '../core/discovery/slate.ts';
import { candidateId, FINDINGS, OLD_SLATE, type Slate } from '../core/discovery/types.ts';
import { withTargets } from '../core/fleet/names.ts';
import type { CallResult, Ref } from '../core/job.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf, writeRunFile } from '../jobs/workspace.ts';
import { ideaIdOf } from '../ledger/identity.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { contentDigest, type IdeaSummary } from '../ledger/summary.ts';
import { sha256 } from '../system/digest.ts';
import { inTurn } from '../system/in-turn.ts';
import { inputOf, promptOf, requestOf, successes } from './findings.ts';
import { appendProposal } from './record.ts';
import { CANDIDATES, folderOfRun, ideasOfRun, RESPONSE, readRunFile, slateOfRun } from './runs.ts';
import { applyScores, type ScoreCall } from './scoring.ts';

const SOURCES = [
  FINDINGS,
  CANDIDATES,
  'discover-prompt.md',
  'discover-external-context.md',
  'ideate-prompt.md',
  RESPONSE,
];

/** The final slate, and the idea of each candidate that has one. */
export interface Settled {
  slate: Slate;
  ideas: Record<number, { idea_id: string; created: boolean }>;
}

export const settledOf = (job: Job): Settled | undefined => job.done('settle');

/** The panel's replies as one slate. It is written to the run at once, so that it outlasts whatever follows. */
function panelSlate(job: Job, calls: CallResult[]): Slate {
  const { focus, firstNumber } = requestOf(job);
  const answers = successes(calls);
  const slates = answers.map(({ reply, provider, answeredBy, model }) => {
    const slate = parseSlate(job.read(reply));
    const proposer = { provider: answeredBy ?? provider, model: model ?? undefined, ensemble: undefined };
    return { ...slate, suggestions: slate.suggestions.map((suggestion) => ({ ...suggestion, ...proposer })) };
  });
  const slate = mergeSlates(slates, focus, firstNumber);
  for (const call of answers.slice(0, 1)) writeRunFile(job, 'ideate-prompt.md', promptOf(job, call));
  writeRunFile(job, RESPONSE, renderSlate(slate));
  return slate;
}

function withoutRepeats(job: Job, slate: Slate, ideas: IdeaSummary[]): Slate {
  const { runId, fleet } = requestOf(job);
  const ideaOf = ideasOfRun(ideas, runId);
  return markRepeats(
    fleet ? withTargets(slate, fleet.repos) : slate,
    (suggestion) => contentDigest(candidateOf(suggestion, slate)),
    new Map(ideas.map(({ content_digest, idea_id }) => [content_digest, idea_id])),
    ({ number }) => ideaOf(number) !== undefined,
  );
}

const ideasOf = async (job: Job): Promise<IdeaSummary[]> => (await ledgerOf(job).read()).summaries();

/** The candidates for the ensemble, or null when there is nothing to choose between. */
export function shortlist(job: Job, calls: CallResult[]): Promise<Ref | null> {
  return job.once('shortlist', async () => {
    const slate = withSelection(withoutRepeats(job, panelSlate(job, calls), await ideasOf(job)));
    const eligible = slate.suggestions.filter(isEligible);
    if (slate.selected === null || eligible.length < 2) return null;
    writeRunFile(job, 'ideate-response.model.md', renderSlate(slate));
    return job.writeJson('shortlist.json', eligible);
  });
}

/** A run's `candidates.md` is never rewritten, and its selection stands. */
async function settle(job: Job, calls: CallResult[], scores: ScoreCall[]): Promise<Settled> {
  const ledger = ledgerOf(job);
  const { runId } = requestOf(job);
  const { replay } = inputOf(job);
  const known = await ideasOf(job);
  const given = replay ? job.readJson<Slate>(OLD_SLATE) : applyScores(job, panelSlate(job, calls), scores);
  const checked = withoutRepeats(job, given, known);
  const isKept = replay && slateOfRun(ledger, runId) !== undefined;
  const slate = isKept && given.selected !== undefined ? checked : withSelection(checked);
  if (!isKept) {
    const path = join(folderOfRun(ledger, runId), CANDIDATES);
    if (existsSync(path) && !slateOfRun(ledger, runId)) renameSync(path, `${path}.unreadable`);
    writeRunFile(job, CANDIDATES, renderSlate(slate));
  }
  const ideaOf = ideasOfRun(known, runId);
  const ideas = slate.suggestions
    .filter(({ duplicate }) => !duplicate)
    .map(({ number }) => [
      number,
      {
        idea_id: ideaOf(number) ?? ideaIdOf(ledger.repo, runId, candidateId(number), ledger.kind),
        created: !ideaOf(number),
      },
    ]);
  return { slate, ideas: Object.fromEntries(ideas) };
}

function sourceArtifacts(ledger: Ledger, runId: string): { path: string; sha256: string }[] {
  return SOURCES.flatMap((name) => {
    const text = readRunFile(ledger, runId, name);
    return text === undefined
      ? []
      : [{ path: relative(ledger.repo, join(folderOfRun(ledger, runId), name)), sha256: sha256(text) }];
  });
}

/** Ranks the candidates and proposes those that are new. Returns the new ideas, best first. */
export function proposeCandidates(job: Job, calls: CallResult[], scores: ScoreCall[]): Promise<string[]> {
  const ledger = ledgerOf(job);
  const { runId, actor } = requestOf(job);
  // Two runs at once would each miss the other's repeats.
  return inTurn(`ideas of ${ledger.folder}`, async () => {
    const { slate, ideas } = await job.once('settle', () => settle(job, calls, scores));
    const content_digests = { source_artifacts: sourceArtifacts(ledger, runId) };
    const created: string[] = [];
    for (const suggestion of slate.suggestions.filter(({ number }) => ideas[number]?.created)) {
      const origin = { runId, candidateId: candidateId(suggestion.number), actor };
      const { idea } = await appendProposal(ledger, origin, { ...candidateOf(suggestion, slate), content_digests });
      created.push(idea.idea_id);
    }
    return created;
  });
}
