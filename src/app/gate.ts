import { UserError } from '../core/errors.ts';
import { type Decision, SIGNAL_DAYS } from '../core/ideas/decision.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { LIMITS } from '../core/limits.ts';
import { oneLine } from '../core/text.ts';
import type { Session } from '../engine/session.ts';
import { trackIdea } from '../forge/tracking.ts';
import type { Repository } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
import { type Place, rememberPlace } from '../jobs/places.ts';
import { markPrinted } from '../jobs/registry.ts';
import { approvalDigest } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { eventsFor } from '../pipeline/gate.ts';
import type { Gate } from '../pipeline/gates/ruling.ts';
import { randomHex } from '../system/digest.ts';
import { openHome } from '../system/home.ts';
import { openSigner } from '../system/signer.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { redact } from './new-job.ts';
import { actorFor, findIdea, gitAt, type RepoOption, repositoryFor } from './repository.ts';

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
export interface Matter extends IdeaHistory {
  context: Context;
  place: Place;
  /** Updates its card on the project board. */
  track(): Promise<void>;
  gate: Gate;
  actor: string;
  note?: string;
  digest: string;
  printSignal?: boolean;
}

/** The same for a repository's idea. */
export interface Case extends Matter {
  repository: Repository;
}

export async function openMatter(
  context: Context,
  ledger: Ledger,
  options: GateOptions,
): Promise<Omit<Matter, 'place' | 'track'>> {
  const note = options.note?.trim() ? redact(context, options.note.trim()) : undefined;
  if (note && note.length > LIMITS.noteChars)
    throw new UserError(`The note is over ${LIMITS.noteChars} characters. Shorten it.`);
  const [history, actor] = await Promise.all([
    findIdea(context, ledger, options.id),
    actorFor(context, { git: gitAt(context, ledger) }, options.actor),
  ]);
  const kind = ledger.kind === 'fleet' ? ledger.kind : undefined;
  const gate = { repo: ledger.repo, kind, home: openHome(context.env), signer: openSigner(context.env) };
  const digest = options.digest ?? approvalDigest(history.idea);
  return { ...history, context, gate, actor, note, digest, printSignal: options.printSignal };
}

export async function openCase(context: Context, options: GateOptions): Promise<Case> {
  const repository = await repositoryFor(context, options);
  const matter = await openMatter(context, new Ledger(repository.root), options);
  return {
    ...matter,
    repository,
    place: { repo: repository.root },
    track: () => track(context, repository, matter.idea.idea_id),
  };
}

export const asItStands = ({ idea: { idea_id, status }, digest }: Matter): DecisionResult => ({
  idea_id,
  status,
  digest,
  changed: false,
});

type Wish = Omit<Decision, 'request_id' | 'expires_at' | 'actor' | 'digest'>;

const decisionOn = ({ actor, digest, note }: Matter, wish: Wish): Decision => ({
  request_id: `req-${randomHex(24)}`,
  expires_at: Date.now() + SIGNAL_DAYS * 86_400_000,
  actor,
  digest,
  note,
  ...wish,
});

/** Throws what the gate would, before anything is prepared. Returns whether the decision would add to the ledger. */
export function tryGate(subject: Matter, wish: Wish, { starts = false } = {}): boolean {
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
export async function passGate(subject: Matter, wish: Wish, prepare?: () => Promise<Job>): Promise<DecisionResult> {
  const { context, gate, idea, printSignal } = subject;
  const changes = tryGate(subject, wish, { starts: prepare !== undefined });
  if (!changes && !prepare && !printSignal) return asItStands(subject);
  const job = await prepare?.();
  if (job && printSignal) markPrinted(job);
  const decision = decisionOn(subject, { ...wish, job: job?.id });

  rememberPlace(subject.gate.home, subject.place);
  const session = await context.session();
  const address = { repo: gate.repo, ideaId: idea.idea_id, kind: gate.kind };
  const title = oneLine(idea.title ?? idea.idea_id, 100);
  if (printSignal) return { ...asItStands(subject), signal: await session.prepareSignal(address, title, decision) };
  const answer = await session.decide(address, title, decision);
  if (!answer.accepted) throw new UserError(answer.reason);
  await subject.track();
  return { ...asItStands(subject), status: answer.status, changed: answer.changed, job_id: answer.start?.input.job };
}
