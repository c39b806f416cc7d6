import { DEBATE_REQUEST, type DebateRequest } from '../core/debate/types.ts';
import { UserError } from '../core/errors.ts';
import type { Progress } from '../core/job.ts';
import { isSampling } from '../core/mcp/sampling.ts';
import { LOCAL_TIMEOUT_SECONDS, mcpSettings, REMOTE_DEFAULTS } from '../core/mcp/settings.ts';
import { tokensIn } from '../core/text.ts';
import { ALL_SLOTS_BUSY, isQueued } from '../debates/queue.ts';
import { beginWaiting, type Claim, settleClaim, stopWaiting, takeOver } from '../debates/unclaimed.ts';
import { Job } from '../jobs/job.ts';
import { progressOf } from '../jobs/progress.ts';
import { isAccepted } from '../jobs/registry.ts';
import { assignTicket, dropTicket, type Hold, takeTicket } from '../spend/admission.ts';
import { allowanceOf } from '../spend/estimate.ts';
import { canonical, sha256 } from '../system/digest.ts';
import { readIfPresent } from '../system/files.ts';
import { homePath, openHome } from '../system/home.ts';
import { type CallerContext, lendEditor } from './caller.ts';
import { type DebateOutcome, startDebate, type Terms } from './debate.ts';
import { attachJob, cancelJob } from './jobs.ts';
import { panelFor } from './panel.ts';

export const MODES = { quick: { rounds: 1, maxWords: 80 }, thorough: { rounds: 2, maxWords: 200 } };
/** What a prompt holds besides the question and earlier answers. */
const INSTRUCTION_TOKENS = 400;
const TOKENS_PER_WORD = 2;

export interface DebateAsk {
  question: string;
  mode: keyof typeof MODES;
  providers?: string[];
  rounds?: number;
  maxWords?: number;
  webSearch?: boolean;
}

/** Every round in full, and the synthesis. Each call rereads the answers before it. */
export function worstCase(question: string, seats: number, rounds: number, maxWords: number): Hold {
  const callAfter = (done: number): number =>
    tokensIn(question) + INSTRUCTION_TOKENS + done * seats * maxWords * TOKENS_PER_WORD + allowanceOf('text');
  const turns = Array.from({ length: rounds }, (_, done) => seats * callAfter(done));
  return { calls: seats * rounds + 1, tokens: turns.reduce((sum, tokens) => sum + tokens, callAfter(rounds)) };
}

export function timeLimitOf({ env, visitor }: CallerContext, editorWaits: boolean): Terms['timeLimit'] {
  const { timeout, samplingTimeout } = mcpSettings;
  const seconds = timeout.read(env) ?? (visitor.remote ? REMOTE_DEFAULTS.timeoutSeconds : LOCAL_TIMEOUT_SECONDS);
  return editorWaits && samplingTimeout.read(env) < seconds
    ? { seconds: samplingTimeout.read(env), setting: samplingTimeout.name }
    : { seconds, setting: timeout.name };
}

/** There is neither a free slot nor room in the queue. */
export class Busy extends UserError {}

/** A ticket under the caller's caps, with a place in the queue if no slot is free. */
export async function takePlace({ env, profile }: CallerContext, hold: Hold, patienceMs?: number) {
  const slots = mcpSettings.maxConcurrent.read(env);
  let queues = false;
  const ticket = await takeTicket(openHome(env), profile.caller, { hold }, (ahead) => {
    const debates = ahead.filter(({ repo }) => !repo);
    queues = debates.length >= slots;
    const waiting = debates.slice(slots).filter(({ principal }) => principal === profile.caller.principal);
    if (queues && patienceMs === 0) throw new Busy(`Nothing was started: ${ALL_SLOTS_BUSY}.`);
    if (queues && waiting.length >= mcpSettings.maxQueued.read(env)) {
      throw new Busy(
        `Nothing was started: every debate slot is busy and the queue is full. Try again later, or raise ${mcpSettings.maxQueued.name}.`,
      );
    }
  });
  const giveUpAt = patienceMs && Date.now() + patienceMs;
  return { ticket, place: queues ? { serial: ticket.serial, slots, giveUpAt } : undefined };
}

/** Lets the debate in under the server's caps, and starts it. `waitedFor` is the request's digest if its call stays open. */
async function admit(context: CallerContext, ask: DebateAsk, waitedFor?: string): Promise<string> {
  const { env } = context;
  const { question, mode, maxWords = MODES[mode].maxWords } = ask;
  const mostRounds = mcpSettings.maxRounds.read(env);
  const rounds = ask.rounds ?? Math.min(MODES[mode].rounds, mostRounds);
  if (rounds > mostRounds) {
    throw new UserError(
      `This server allows ${mostRounds} rounds, and got ${rounds}. Ask for fewer, or raise ${mcpSettings.maxRounds.name}.`,
    );
  }
  const { seats, synthesizer, ...selection } = await panelFor(context, ask.providers);
  const home = openHome(env);
  const patienceMs = waitedFor ? mcpSettings.queueWait.read(env) * 1000 : undefined;
  const { ticket, place } = await takePlace(context, worstCase(question, seats.length, rounds, maxWords), patienceMs);

  const samples = seats.some(isSampling);
  const webSearch = ask.webSearch === false ? 'off' : 'on';
  let isOwed = false;
  try {
    return await startDebate(
      context,
      { question, providers: seats, synthesizer, rounds, maxWords, webSearch },
      {
        request: { mode, ...selection },
        place,
        timeLimit: timeLimitOf(context, samples && waitedFor !== undefined),
        onAccepted(job) {
          isOwed = true;
          assignTicket(home, ticket, job);
          if (waitedFor) beginWaiting({ home, request: waitedFor, job });
          if (samples) lendEditor(context, job);
        },
      },
    );
  } finally {
    if (!isOwed) dropTicket(home, ticket);
  }
}

export const digestOf = ({ visitor }: CallerContext, ask: DebateAsk): string =>
  sha256(canonical({ principal: visitor.principal, ask })).slice(0, 32);

export interface DebateState {
  debate_id: string;
  status: 'queued' | 'running' | 'done' | 'failed';
  outcome: 'ok' | 'error' | 'timeout' | 'cancelled' | null;
  reason: string | null;
  created_at: string;
  finished_at: string | null;
  /** How many steps have been reported, and the last. */
  progress?: { step: number; last: Progress };
  result?: DebateOutcome;
}

/** Another caller's debate, or one from the command line, gets the same answer as one that does not exist. */
function ownDebate({ env, visitor }: CallerContext, id: string): Job {
  const job = new Job(homePath(env), id);
  const isOwn =
    /^(?:debate-|dbt_)[\w-]{1,40}$/.test(id) &&
    isAccepted(job) &&
    job.readJson<DebateRequest>(DEBATE_REQUEST).principal === visitor.principal;
  if (!isOwn) throw new UserError('not_found: you have no debate with this id. Use the id that starting it returned.');
  return job;
}

function stateOf(job: Job): DebateState {
  const facts = { debate_id: job.id, created_at: job.record.created_at };
  const ending = job.outcome<DebateOutcome>();
  if (ending) {
    const { state, reason = null, finished_at, result } = ending;
    if (state === 'succeeded') return { ...facts, status: 'done', outcome: 'ok', reason, finished_at, result };
    const outcome = state === 'cancelled' ? state : result?.timedOut ? 'timeout' : 'error';
    return { ...facts, status: 'failed', outcome, reason, finished_at, result };
  }
  const steps = progressOf(job);
  const last = steps.at(-1);
  return {
    ...facts,
    status: isQueued(job, job.readJson<DebateRequest>(DEBATE_REQUEST).place) ? 'queued' : 'running',
    outcome: null,
    reason: null,
    finished_at: null,
    progress: last && { step: steps.length, last },
  };
}

/** If the debate is unfinished, the engine is started so that it goes on. */
export async function debateState(context: CallerContext, id: string): Promise<DebateState> {
  const job = ownDebate(context, id);
  if (!job.outcome()) await context.keepEngineUp();
  return stateOf(job);
}

export const transcriptOf = (context: CallerContext, id: string): string | undefined =>
  readIfPresent(ownDebate(context, id).path('transcript.md'));

/** What a finished debate asked and found. */
export function recordOfDebate(context: CallerContext, id: string) {
  const job = ownDebate(context, id);
  const { status, result } = stateOf(job);
  if (status !== 'done' || !result) throw new UserError(`Debate ${id} is ${status}, so it has no verdict to cite.`);
  return { ...result.summary, question: job.readJson<DebateRequest>(DEBATE_REQUEST).question };
}

export async function cancelDebate(context: CallerContext, id: string): Promise<DebateState> {
  await cancelJob(context, ownDebate(context, id).id);
  return debateState(context, id);
}

/** Starts a debate, or queues it, and does not wait. */
export async function queueDebate(context: CallerContext, ask: DebateAsk): Promise<DebateState> {
  const claim = takeOver(openHome(context.env), digestOf(context, ask));
  if (claim) settleClaim(claim);
  return debateState(context, claim?.job ?? (await admit(context, ask)));
}

export interface Waiting {
  onStarted(id: string): void;
  onProgress(progress: Progress): void;
  /** The caller no longer wants the debate. */
  cancelled: AbortSignal;
  /** The caller has stopped listening, and may come back for it. */
  gone: AbortSignal;
}

/** Starts a debate and waits for its end. */
export async function holdDebate(context: CallerContext, ask: DebateAsk, waiting: Waiting): Promise<DebateState> {
  const { onStarted, onProgress, cancelled, gone } = waiting;
  const [home, request] = [openHome(context.env), digestOf(context, ask)];
  const claim: Claim = takeOver(home, request) ?? { home, request, job: await admit(context, ask, request) };
  onStarted(claim.job);
  try {
    await attachJob(context, claim.job, { onProgress, signal: AbortSignal.any([cancelled, gone]) });
    settleClaim(claim);
  } catch (error) {
    if (!cancelled.aborted) {
      stopWaiting(claim);
      throw gone.aborted ? new UserError(`The debate goes on. Get ${claim.job} with e3d_debate_result.`) : error;
    }
    settleClaim(claim);
    await cancelJob(context, claim.job);
  }
  return stateOf(new Job(home, claim.job));
}
