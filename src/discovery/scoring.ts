import { candidateId, type Slate } from '../core/discovery/types.ts';
import type { CallResult } from '../core/job.ts';
import type { Job } from '../jobs/job.ts';
import { writeRunFile } from '../jobs/workspace.ts';
import { promptOf, successes } from './findings.ts';

export type ScoreCall = CallResult<{ scores: Record<number, number> }>;

/** Gives each scored candidate the average of the workers that answered, and files what they said. */
export function applyScores(job: Job, slate: Slate, calls: ScoreCall[]): Slate {
  if (calls.length === 0) return slate;
  const scoresOf = (number: number): number[] => successes(calls).flatMap(({ brief }) => brief.scores[number] ?? []);
  const suggestions = slate.suggestions.map((suggestion) => {
    const scores = scoresOf(suggestion.number);
    const average = scores.reduce((sum, score) => sum + score, 0) / scores.length;
    return scores.length > 0 ? { ...suggestion, ensemble: Number(average.toFixed(2)) } : suggestion;
  });
  for (const [index, call] of calls.entries()) {
    if (!call.ok) continue;
    writeRunFile(job, `ideate-scoring.artifacts/worker-${index + 1}.prompt.md`, promptOf(job, call));
    writeRunFile(job, `ideate-scoring.artifacts/worker-${index + 1}.stdout`, job.read(call.reply));
  }
  const report = {
    provider: calls[0]?.provider,
    workers: calls.length,
    failed_workers: calls.flatMap((call, index) => (call.ok ? [] : [{ worker: index + 1, reason: call.reason }])),
    model_selected: slate.modelSelected && candidateId(slate.modelSelected),
    candidates: suggestions.flatMap(({ number, ensemble }) =>
      ensemble === undefined ? [] : [{ id: candidateId(number), average: ensemble, scores: scoresOf(number) }],
    ),
  };
  writeRunFile(job, `${job.record.fleet ? 'fleet-' : ''}ideate-scoring.json`, `${JSON.stringify(report, null, 2)}\n`);
  return { ...slate, suggestions };
}
