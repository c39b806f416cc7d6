import { relative } from 'node:path';
import { verdictText } from '../core/debate/result.ts';
import { DEBATE_REQUEST, type DebateRecord, type DebateRequest } from '../core/debate/types.ts';
import { rootMessage } from '../core/errors.ts';
import type { Ending } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { closeJob } from '../jobs/close.ts';
import type { Job } from '../jobs/job.ts';
import { newEvent } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import { appendDecision, writeDebateFiles } from './files.ts';
import { type DebateResult, debateResult, type SpokenTurn, spokenTurns } from './result.ts';

export interface DebateOutcome {
  summary: DebateResult;
  turns: SpokenTurn[];
  timedOut?: boolean;
}

async function recordOnIdea(job: Job, { link, seats }: DebateRequest, result: DebateResult): Promise<void> {
  if (!link || !result.final_answer) return;
  const text = [result.consensus_note, verdictText(result)].join('\n').trim().slice(0, LIMITS.noteChars);
  const note = { kind: 'decision', text, evidence_ref: relative(link.repo, result.transcript_path) } as const;
  const event = newEvent(
    { idea_id: link.ideaId, event: 'note_appended', actor: `e3d-debate:${seats.join(',')}`, ...note },
    job.id,
  );
  await new Ledger(link.repo).append(link.ideaId, () => [event]);
}

/** Writes out whatever the debate reached. Finished rounds are kept even when it failed or was cancelled. */
export function closeDebate(
  job: Job,
  ending: Ending,
  record: DebateRecord = { rounds: [], syntheses: [] },
): Promise<Ending> {
  return closeJob(job, ending, async () => {
    const request = job.readJson<DebateRequest>(DEBATE_REQUEST);
    const summary = debateResult(job, request, record);
    const turns = spokenTurns(job, request, record);
    // The verdict has been paid for, so trouble in filing it must not take it away.
    try {
      writeDebateFiles(job, request, record, summary, turns);
      await recordOnIdea(job, request, summary);
      appendDecision(job);
    } catch (error) {
      summary.warnings.push(
        `The debate could not be filed where asked (${rootMessage(error)}). It is in ${job.path()}.`,
      );
    }
    return { ...ending, result: { summary, turns, timedOut: record.timedOut } satisfies DebateOutcome };
  });
}
