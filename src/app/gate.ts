import { UserError } from '../core/errors.ts';
import { type Decision, SIGNAL_DAYS } from '../core/ideas/decision.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { LIMITS } from '../core/limits.ts';
import { oneLine } from '../core/text.ts';
import type { Session } from '../engine/session.ts';
import { trackIdea } from '../forge/tracking.ts';
import type { Repository } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { rememberPlace } from '../jobs/places.ts';
import { markPrinted } from '../jobs/registry.ts';
import { approvalDigest } from '../ledger/identity.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { eventsFor } from '../pipeline/gate.ts';
import type { Gate } from '../pipeline/gates/ruling.ts';
import { randomHex } from '../system/digest.ts';
import { openHome } from '../system/home.ts';
import { openSigner } from '../system/signer.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { redact } from './new-job.ts';
import { actorFor, findIdea, type RepoOption, repositoryFor } from './repository.ts';

export interface GateOptions extends RepoOption {
  id: string;
  actor?: string;
  note?: string;
  /** The digest that the person saw. Default: that of the idea as it is now. */
  digest?: string;
  /** Return the signal and do not send it. */
  printSignal?: boolean;
}

export interface DecisionResult {
  idea_id: string;
  status: Status;
  digest: string;
  /** False when the ledger already said the same. */
  changed: boolean;
  /** The job that is now running. */
  job_id?: string;
  signal?: Awaited<ReturnType<Session['prepareSignal']>>;
}

/** An idea as it stands, and who is about to decide on it. */
export interface Case extends IdeaHistory {
  context: Context;
  repository: Repository;
  gate: Gate;
  actor: string;
  note?: string;
  digest: string;
  printSignal?: boolean;
}

export async function openCase(context: Context, options: GateOptions): Promise<Case> {
  const note = options.note?.trim() ? redact(context, options.note.trim()) : undefined;
  if (note && note.length > LIMITS.noteChars)
    throw new UserError(`The note is over ${LIMITS.noteChars} characters. Shorten it.`);
  const repository = await repositoryFor(context, options);
  const [history, actor] = await Promise.all([
    findIdea(context, repository.root, options.id),
    actorFor(context, repository, options.actor),
  ]);
  const gate = { repo: repository.root, home: openHome(context.env), signer: openSigner(context.env) };
  const digest = options.digest ?? approvalDigest(history.idea);
  return { ...history, context, repository, gate, actor, note, digest, printSignal: options.printSignal };
}

export const asItStands = ({ idea: { idea_id, status }, digest }: Case): DecisionResult => ({
  idea_id,
  status,
  digest,
  changed: false,
});

type Wish = Omit<Decision, 'request_id' | 'expires_at' | 'actor' | 'digest'>;

const decisionOn = ({ actor, digest, note }: Case, wish: Wish): Decision => ({
  request_id: `req-${randomHex(24)}`,
  expires_at: Date.now() + SIGNAL_DAYS * 86_400_000,
  actor,
  digest,
  note,
  ...wish,
});

/** Throws what the gate would, before anything is prepared. Returns whether the decision would add to the ledger. */
export function tryGate(subject: Case, wish: Wish, { starts = false } = {}): boolean {
  const decision = decisionOn(subject, { ...wish, job: starts ? 'a-job-to-come' : undefined });
  return eventsFor(decision, subject, subject.gate).length > 0;
}

/** Keeps the idea's card on the project board in step. That it could not is said, and fails nothing. */
export async function track({ env, say }: Context, repository: Repository, ideaId: string): Promise<void> {
  const warning = await Promise.resolve()
    .then(() => trackIdea(repository, env, loadOptionalConfig(repository.root).tracking?.project_url, ideaId))
    // A config that cannot be read is reported by the commands that need it.
    .catch(() => undefined);
  if (warning) say(warning);
}

/** Sends a decision to the idea's workflow, and returns once it is in the ledger. `prepare` makes the job that it starts. */
export async function passGate(subject: Case, wish: Wish, prepare?: () => Promise<Job>): Promise<DecisionResult> {
  const { context, repository, idea, printSignal } = subject;
  const changes = tryGate(subject, wish, { starts: prepare !== undefined });
  if (!changes && !prepare && !printSignal) return asItStands(subject);
  const job = await prepare?.();
  if (job && printSignal) markPrinted(job);
  const decision = decisionOn(subject, { ...wish, job: job?.id });

  rememberPlace(subject.gate.home, { repo: repository.root });
  const session = await context.session();
  const address = { repo: repository.root, ideaId: idea.idea_id };
  const title = oneLine(idea.title ?? idea.idea_id, 100);
  if (printSignal) return { ...asItStands(subject), signal: await session.prepareSignal(address, title, decision) };
  const answer = await session.decide(address, title, decision);
  if (!answer.accepted) throw new UserError(answer.reason);
  await track(context, repository, idea.idea_id);
  return { ...asItStands(subject), status: answer.status, changed: answer.changed, job_id: answer.start?.input.job };
}
