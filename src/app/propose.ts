import { resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { candidateSchema } from '../core/ideas/candidate.ts';
import type { Idea } from '../core/ideas/types.ts';
import { LIMITS } from '../core/limits.ts';
import { timestamp, unixLines } from '../core/text.ts';
import { validate } from '../core/validate.ts';
import { ideaIdOf, newEvent } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import { randomHex } from '../system/digest.ts';
import { readUserJson } from '../system/files.ts';
import type { Context } from './context.ts';
import { redact } from './new-job.ts';
import { actorFor, type RepoOption, readLedger, repositoryFor } from './repository.ts';

export interface Proposal {
  idea: Idea;
  /** False when this run and candidate had been recorded before. */
  created: boolean;
}

async function record(
  context: Context,
  root: string,
  source: { runId: string; candidateId: string; actor: string; subject: string },
  given: unknown,
): Promise<Proposal> {
  const { runId, candidateId, actor, subject } = source;
  // The ledger is meant to be committed.
  const clean = JSON.parse(JSON.stringify(given), (_, value) =>
    typeof value === 'string' ? redact(context, value) : value,
  );
  if (JSON.stringify(clean) !== JSON.stringify(given))
    context.say('Text that looks like a secret was replaced with [redacted].');
  const candidate = validate(candidateSchema, clean, subject);
  if (!candidate.title?.trim() && !candidate.summary?.trim() && candidate.validation.approvable) {
    candidate.validation = {
      ...candidate.validation,
      approvable: false,
      eligibility_reason: 'it has no title or summary',
    };
    context.say('The idea has no "title" or "summary", so it cannot be approved.');
  }
  const idea_id = ideaIdOf(root, runId, candidateId);
  const origin = { workspace_kind: 'repo', workspace_path: root, source_run_id: runId, source_candidate: candidateId };
  await readLedger(context, root);
  let created = false;
  const { idea } = await new Ledger(root).append(idea_id, (existing) => {
    created = !existing;
    return existing ? [] : [newEvent({ idea_id, event: 'idea_proposed', actor, ...origin, candidate })];
  });
  return { idea, created };
}

export async function proposeIdea(
  context: Context,
  options: RepoOption & { title: string; summary?: string; category?: string; actor?: string },
): Promise<Proposal> {
  const title = options.title.trim();
  if (!title || title.length > LIMITS.titleChars || title.includes('\n')) {
    throw new UserError(
      `The title must be one line of 1 to ${LIMITS.titleChars} characters. Put the rest in --summary.`,
    );
  }
  const repository = await repositoryFor(context, options);
  const runId = `propose-${timestamp().replace(/\D/g, '')}-${randomHex(6)}`;
  const source = {
    runId,
    candidateId: 'candidate-1',
    actor: await actorFor(context, repository, options.actor),
    subject: 'The idea',
  };
  return record(context, repository.root, source, {
    title,
    summary: unixLines(options.summary ?? '').trim() || null,
    category: options.category,
  });
}

export async function ingestIdea(
  context: Context,
  options: RepoOption & { runId: string; candidateId: string; candidateJson: string; actor?: string },
): Promise<Proposal> {
  const { runId, candidateId, actor = 'system' } = options;
  if (!runId.trim() || !candidateId.trim()) throw new UserError('--run-id and --candidate-id must not be empty.');
  const { root } = await repositoryFor(context, options);
  const subject = resolve(context.cwd, options.candidateJson);
  return record(context, root, { runId, candidateId, actor, subject }, readUserJson(subject));
}
