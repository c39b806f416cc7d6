import { UserError } from '../core/errors.ts';
import type { Decision, DecisionName } from '../core/ideas/decision.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import { LIMITS } from '../core/limits.ts';
import { oneLine } from '../core/text.ts';
import type { Session } from '../engine/session.ts';
import { approvalDigest, isApprovalSigned } from '../ledger/identity.ts';
import { eventsFor, liveRun } from '../pipeline/gate.ts';
import { randomHex } from '../system/digest.ts';
import { openHome } from '../system/home.ts';
import { openSigner } from '../system/signer.ts';
import type { Context } from './context.ts';
import { prepareImplementation } from './implementation.ts';
import { redact } from './new-job.ts';
import { actorFor, findIdea, type RepoOption, repositoryFor } from './repository.ts';

export interface DecisionOptions extends RepoOption {
  id: string;
  actor?: string;
  note?: string;
  /** The digest that the person saw. Default: that of the idea as it is now. */
  digest?: string;
  /** With `approve`: start the implementation too. */
  implement?: boolean;
  /** Return the signal and do not send it. */
  printSignal?: boolean;
}

export interface DecisionResult {
  idea_id: string;
  status: Status;
  digest: string;
  /** False when the ledger already said the same. */
  changed: boolean;
  /** The implementation that is now running. */
  job_id?: string;
  signal?: Awaited<ReturnType<Session['prepareSignal']>>;
}

/** Sends a person's decision to the idea's workflow, and returns once it is in the ledger. */
export async function decideIdea(
  context: Context,
  signal: DecisionName,
  options: DecisionOptions,
): Promise<DecisionResult> {
  const note = options.note?.trim() ? redact(context, options.note.trim()) : undefined;
  if (signal === 'reject' && !note) throw new UserError('A rejection needs a reason. Give it with --reason.');
  if (note && note.length > LIMITS.noteChars)
    throw new UserError(`The note is over ${LIMITS.noteChars} characters. Shorten it.`);
  const repository = await repositoryFor(context, options);
  const [history, actor] = await Promise.all([
    findIdea(context, repository.root, options.id),
    actorFor(context, repository, options.actor),
  ]);
  const { idea } = history;
  const gate = { repo: repository.root, home: openHome(context.env), signer: openSigner(context.env) };
  const result = {
    idea_id: idea.idea_id,
    status: idea.status,
    digest: options.digest ?? approvalDigest(idea),
    changed: false,
  };

  const live = signal === 'implement' && !options.printSignal ? liveRun(gate.home, history) : undefined;
  if (live) {
    context.say(`${idea.idea_id} is already being implemented, as job ${live.id}.`);
    return { ...result, job_id: live.id };
  }
  const decision: Decision = { signal, request_id: `req-${randomHex(24)}`, actor, digest: result.digest, note };
  const starts = signal === 'implement' || options.implement === true;
  const events = eventsFor({ ...decision, job: starts ? 'a-job-to-come' : undefined }, history, gate);
  if (events.length === 0 && !options.printSignal) return result;
  if (starts) decision.job = (await prepareImplementation(context, repository, idea, actor)).id;
  if (signal === 'implement' && !isApprovalSigned(idea, history.events, gate.signer)) {
    context.say(
      `The approval by ${idea.implementation_approval?.actor} is not signed by this home folder. It is honoured because you asked for this run.`,
    );
  }

  const session = await context.session();
  const address = { repo: repository.root, ideaId: idea.idea_id };
  const title = oneLine(idea.title ?? idea.idea_id, 100);
  if (options.printSignal) return { ...result, signal: await session.prepareSignal(address, title, decision) };
  const answer = await session.decide(address, title, decision);
  if (!answer.accepted) throw new UserError(answer.reason);
  return { ...result, status: answer.status, changed: answer.changed, job_id: answer.start?.job };
}
