import { restoreNames } from '../core/debate/labels.ts';
import { parseSeatReply, type SeatReply } from '../core/debate/replies.ts';
import { answered } from '../core/debate/result.ts';
import { DEBATE_REQUEST, type DebateRequest } from '../core/debate/types.ts';
import { UserError } from '../core/errors.ts';
import type { CallResult } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { oneLine, paragraphs } from '../core/text.ts';
import type { DebateOutcome } from '../debates/close.ts';
import type { Job } from '../jobs/job.ts';
import { namesIn } from '../system/files.ts';
import { recordSource } from './caller-ideas.ts';
import type { Context } from './context.ts';
import { jobById } from './jobs.ts';
import { type Proposal, recordCandidate } from './propose.ts';
import { actorFor, type RepoOption, repositoryFor } from './repository.ts';

export interface SeatTurn extends SeatReply {
  text: string;
}

const QUESTION_SHOWN = 20_000;

/** A debate as far as it has got. A turn is null while it is awaited, or when its seat has gone. */
export function debateView(job: Job) {
  const { question, attachments, seats, rounds, labels } = job.readJson<DebateRequest>(DEBATE_REQUEST);
  const calls = namesIn(job.path('calls'));
  const turnOf = (round: number, seat: number): SeatTurn | null => {
    const tries = calls.filter((name) => new RegExp(`^round-${round}-seat-${seat}(-[\\w-]+)?\\.json$`).test(name));
    const [call] = answered(tries.map((name) => job.readJson<CallResult>(`calls/${name}`)));
    const text = call && restoreNames(job.read(call.reply), labels).trim();
    return text ? { ...parseSeatReply(text), text } : null;
  };
  const all = Array.from({ length: rounds }, (_, round) => seats.map((_, seat) => turnOf(round + 1, seat + 1)));
  const summary = job.outcome<DebateOutcome>()?.result?.summary;
  return {
    question: question.length > QUESTION_SHOWN ? `${question.slice(0, QUESTION_SHOWN)}…` : question,
    attachments: attachments.map(({ name }) => name),
    seats,
    rounds: all.filter((turns, index) => index === 0 || turns.some(Boolean)),
    summary,
  };
}

export type DebateView = ReturnType<typeof debateView>;

/** Makes an idea of a debate's verdict, with its dissent. One debate gives one idea in each repository. */
export async function proposeVerdict(
  context: Context,
  options: RepoOption & { debateId: string; title?: string; actor?: string },
): Promise<Proposal> {
  const job = jobById(context, options.debateId);
  const debate = job.record.kind === 'debate' ? debateView(job) : undefined;
  if (!debate?.summary?.final_answer)
    throw new UserError(`${job.id} has no verdict. Wait for it, or start another debate.`);
  const { question, summary } = debate;
  const { final_answer, dissent } = summary;
  const repository = await repositoryFor(context, options);
  const by = { repo: repository.root, actor: await actorFor(context, repository, options.actor) };
  const text = paragraphs(final_answer, dissent.present === true && `Dissent: ${dissent.summary}`);
  const candidate = {
    title: oneLine(options.title?.trim() || final_answer, LIMITS.titleChars),
    summary: text.trim().slice(0, LIMITS.summaryChars),
  };
  const proposal = await recordCandidate(context, { ...by, runId: job.id, candidate });
  if (proposal.created)
    await recordSource(context, by, proposal.idea, { ...summary, question, dissent: dissent.summary });
  return proposal;
}
