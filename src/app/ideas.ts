import { relative } from 'node:path';
import { STATUSES } from '../core/ideas/lifecycle.ts';
import type { Idea, LedgerEvent } from '../core/ideas/types.ts';
import { order } from '../core/provenance/order.ts';
import { approvalDigest, isApprovalSigned, issueOf } from '../ledger/identity.ts';
import { conflictMessage, type LedgerView } from '../ledger/ledger.ts';
import { type IdeaSummary, summarize } from '../ledger/summary.ts';
import type { LedgerCheck } from '../ledger/verify.ts';
import { signerIfPresent } from '../system/signer.ts';
import type { Context } from './context.ts';
import { caughtUp, findIdea, gitAt, ledgerFor, oneOf, type RepoOption, readLedger } from './repository.ts';

export interface IdeaFilter extends RepoOption {
  status?: string;
  /** Only merged ideas that have no outcome recorded since. */
  pendingOutcome?: boolean;
  sourceRun?: string;
}

async function select(context: Context, filter: IdeaFilter): Promise<{ view: LedgerView; found: IdeaSummary[] }> {
  const { status, pendingOutcome, sourceRun } = filter;
  if (status !== undefined) oneOf('status', status, STATUSES);
  const ledger = await ledgerFor(context, filter);
  const view = await readLedger(context, ledger);
  const found: IdeaSummary[] = [];
  for (let idea of view.summaries()) {
    if (idea.conflict)
      context.say(
        conflictMessage({ idea: { ...idea, workspace_kind: ledger.kind }, conflicts: [idea.conflict] }) as string,
      );
    const running = idea.status === 'implementing' && view.history(idea.idea_id);
    if (running) idea = summarize(await caughtUp(context, ledger, running));
    const wanted =
      (status === undefined || idea.status === status) &&
      (sourceRun === undefined || idea.source_run_id === sourceRun) &&
      (!pendingOutcome || idea.pending_outcome);
    if (wanted) found.push(idea);
  }
  found.sort((one, other) => order(other.created_at, one.created_at) || order(one.idea_id, other.idea_id));
  return { view, found };
}

/** Newest first. Far cheaper than `listIdeas`. */
export async function summarizeIdeas(context: Context, filter: IdeaFilter): Promise<IdeaSummary[]> {
  return (await select(context, filter)).found;
}

/** Each whole idea as a line of JSON, newest first. */
export async function ideaLines(context: Context, filter: IdeaFilter): Promise<string[]> {
  const { view, found } = await select(context, filter);
  return found.map(view.json);
}

export async function listIdeas(context: Context, filter: IdeaFilter): Promise<Idea[]> {
  return (await ideaLines(context, filter)).map((line) => JSON.parse(line));
}

export interface IdeaDetail extends Idea {
  events: LedgerEvent[];
  /** The digest that an approval given now would be bound to. */
  approval_digest: string;
  /** Null when there is no approval. */
  approval_signed: boolean | null;
  /** The issue that its merge will close. */
  closes_issue: number | null;
}

export async function showIdea(context: Context, options: RepoOption & { id: string }): Promise<IdeaDetail> {
  const history = await findIdea(context, await ledgerFor(context, options), options.id);
  const conflict = conflictMessage(history);
  if (conflict) context.say(conflict);
  const { idea, events } = history;
  const approval_signed = idea.implementation_approval && isApprovalSigned(idea, events, signerIfPresent(context.env));
  return {
    ...idea,
    events,
    approval_digest: approvalDigest(idea),
    approval_signed,
    closes_issue: issueOf(idea) ?? null,
  };
}

export interface IdeaContext
  extends Pick<Idea, 'idea_id' | 'status' | 'title' | 'summary' | 'dedup_rationale' | 'scores'> {
  decisions: NonNullable<Idea['notes']>;
  findings: NonNullable<Idea['notes']>;
  updated_at: string;
}

/** What is known about an idea, for someone who takes it up afresh. */
export async function ideaContext(context: Context, options: RepoOption & { id: string }): Promise<IdeaContext> {
  const { notes = [], ...idea } = await showIdea(context, options);
  const { idea_id, status, title, summary, dedup_rationale, scores, updated_at } = idea;
  const decisions = notes.filter(({ kind }) => kind === 'decision');
  const findings = notes.filter(({ kind }) => kind !== 'decision');
  return { idea_id, status, title, summary, dedup_rationale, scores, decisions, findings, updated_at };
}

export async function rebuildIdeas(context: Context, options: RepoOption): Promise<{ ideas: number }> {
  return { ideas: await (await ledgerFor(context, options)).rebuild() };
}

export async function verifyLedger(context: Context, options: RepoOption): Promise<LedgerCheck> {
  const ledger = await ledgerFor(context, options);
  // A ledger may never have been committed, and a fleet's may be in no repository.
  const committed = await gitAt(
    context,
    ledger,
  )(['cat-file', 'blob', `HEAD:./${relative(ledger.repo, ledger.file)}`]).catch(() => '');
  return ledger.verify(Buffer.from(committed));
}
