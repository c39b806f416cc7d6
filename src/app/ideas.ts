import { UserError } from '../core/errors.ts';
import { STATUSES } from '../core/ideas/lifecycle.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { approvalDigest, isApprovalSigned } from '../ledger/identity.ts';
import { conflictMessage } from '../ledger/ledger.ts';
import { catchUp } from '../pipeline/outcome.ts';
import { homePath } from '../system/home.ts';
import { signerIfPresent } from '../system/signer.ts';
import type { Context } from './context.ts';
import { findIdea, type RepoOption, readLedger, repositoryFor } from './repository.ts';

/** Newest first. */
export async function listIdeas(context: Context, options: RepoOption & { status?: string }): Promise<Idea[]> {
  const { status } = options;
  if (status !== undefined && !STATUSES.some((known) => known === status)) {
    throw new UserError(`Unknown status "${status}". Use one of: ${STATUSES.join(', ')}.`);
  }
  const { root } = await repositoryFor(context, options);
  const view = await readLedger(context, root);
  const ideas: Idea[] = [];
  for (const history of view.ids().flatMap((id) => view.history(id) ?? [])) {
    const conflict = conflictMessage(history);
    if (conflict) context.say(conflict);
    const { idea } =
      history.idea.status === 'implementing' ? await catchUp(homePath(context.env), root, history) : history;
    if (status === undefined || idea.status === status) ideas.push(idea);
  }
  const order = (one: string, other: string): number => Number(one > other) - Number(one < other);
  return ideas.sort((one, other) => order(other.created_at, one.created_at) || order(one.idea_id, other.idea_id));
}

export interface IdeaDetail extends Idea {
  events: LedgerEvent[];
  /** The digest that an approval given now would be bound to. */
  approval_digest: string;
  /** Null when there is no approval. */
  approval_signed: boolean | null;
}

export async function showIdea(context: Context, options: RepoOption & { id: string }): Promise<IdeaDetail> {
  const history = await findIdea(context, (await repositoryFor(context, options)).root, options.id);
  const conflict = conflictMessage(history);
  if (conflict) context.say(conflict);
  const { idea, events } = history;
  const approval_signed = idea.implementation_approval && isApprovalSigned(idea, events, signerIfPresent(context.env));
  return { ...idea, events, approval_digest: approvalDigest(idea), approval_signed };
}
