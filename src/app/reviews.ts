import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseReview } from '../core/asks/execute.ts';
import { parseNegotiation } from '../core/objections.ts';
import { type Agreement, agreementOf, type Vote } from '../core/provenance/agreement.ts';
import { recordsFromLog } from '../core/provenance/old-log.ts';
import { RUN_FILES, type Run, readable } from '../core/provenance/run.ts';
import { oneLine, timestamp } from '../core/text.ts';
import { runFolder, stateFolder } from '../ledger/layout.ts';
import { readPlainFile } from '../provenance/history-file.ts';
import type { Runs } from '../provenance/runs.ts';
import { sha256 } from '../system/digest.ts';
import { namesIn, writeWhole } from '../system/files.ts';
import type { Context } from './context.ts';
import { redact } from './new-job.ts';
import { runsIn } from './provenance.ts';
import { type RepoOption, repositoryFor } from './repository.ts';

/** These verbs read only run folders, so a copy of them outside git will do. */
async function runsFor(context: Context, options: RepoOption): Promise<Runs> {
  const given = resolve(context.cwd, options.repo ?? '.');
  const holdsRuns = existsSync(join(stateFolder(given), 'runs'));
  return runsIn(context, holdsRuns ? given : (await repositoryFor(context, options)).root);
}

const RESPONSE_FILE = /^(?:negotiate-round-(\d+)-reviewer-\d+-(.+)-response|review-provider-(.+))\.md$/;

/** The original tool keeps each reply in a file. One that cannot be read gives undefined. */
function filedVotes(folder: string, run_id: string): (Vote | undefined)[] {
  return namesIn(folder)
    .sort()
    .flatMap((name) => {
      const [isResponse, round = '1', negotiator, reviewer = ''] = RESPONSE_FILE.exec(name) ?? [];
      if (!isResponse) return [];
      const text = readPlainFile(join(folder, name)) ?? '';
      const verdict = negotiator ? readable(parseNegotiation, text) : readable(parseReview, text);
      const seat = { run_id, round: Number(round), panel: round, provider: negotiator ?? reviewer };
      const kind: Vote['kind'] = negotiator ? 'negotiate' : 'review';
      return [
        verdict && {
          ...seat,
          kind,
          status: verdict.status,
          reason: oneLine(verdict.reason.split('\n')[0] ?? '', 1000),
        },
      ];
    });
}

function recordedVotes({ run_id, negotiation, reviews }: Run): Vote[] {
  return [
    ...negotiation.map((turn): Vote => ({ ...turn, kind: 'negotiate', panel: `${turn.invocation} ${turn.round}` })),
    ...reviews.map((review): Vote => ({ ...review, run_id, kind: 'review', panel: String(review.round) })),
  ];
}

/** How often providers approve, and agree with each other, in all of a repository's negotiations and reviews. */
export async function agreement(context: Context, options: RepoOption): Promise<Agreement> {
  const store = await runsFor(context, options);
  const votes = store.ids().flatMap((id) => {
    const [filed, run] = [filedVotes(runFolder(store.repo, id), id), store.read(id)];
    const recorded = run ? recordedVotes(run) : [];
    return [...filed, ...recorded.filter(({ kind }) => !filed.some((vote) => vote?.kind === kind))];
  });
  const counted = votes.filter((vote) => vote !== undefined);
  return agreementOf(counted, votes.length - counted.length);
}

/** Makes objection records from the original tool's negotiation logs. No log is changed, and no model is called. */
export async function backfillObjections(
  context: Context,
  options: RepoOption & { dryRun?: boolean; force?: boolean },
) {
  const store = await runsFor(context, options);
  const summary = { runs: 0, written: 0, records: 0, skippedExisting: 0, unreadable: [] as string[] };
  for (const runId of store.ids()) {
    const path = (name: string): string => join(runFolder(store.repo, runId), name);
    const log = readPlainFile(path('negotiation-log.md'));
    if (log === undefined) continue;
    summary.runs++;
    const recordedAt = timestamp(statSync(path('negotiation-log.md')).mtime);
    const exists = existsSync(path(RUN_FILES.objections));
    const run = { runId, log, finalSpec: readPlainFile(path(RUN_FILES.spec)), recordedAt };
    const records = exists && !options.force ? [] : recordsFromLog(run, sha256);
    if (records.length === 0) {
      if (exists) summary.skippedExisting++;
      else summary.unreadable.push(runId);
      continue;
    }
    summary.written++;
    summary.records += records.length;
    const text = redact(context, records.map((record) => `${JSON.stringify(record)}\n`).join(''));
    if (!options.dryRun) writeWhole(path(RUN_FILES.objections), text);
  }
  return { ...summary, dryRun: options.dryRun === true };
}
