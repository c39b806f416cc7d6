import { closeSync, existsSync, openSync, readSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { checkedRunId } from '../discovery/runs.ts';
import { runFolder } from '../ledger/layout.ts';
import { namesIn } from '../system/files.ts';
import type { Context } from './context.ts';
import { redact } from './new-job.ts';

const SUMMARIES = 'e3d-code-state/summaries';

/** Callers name an artifact and never a path. */
const FILES = {
  findings: 'findings.md',
  candidates: 'candidates.md',
  'spec-draft': 'spec-draft.md',
  'spec-final': 'spec-final.md',
  'negotiation-log': 'negotiation-log.md',
  'publish-summary': 'publish-summary.md',
  'stage-log': 'implementation-stage-log.md',
  review: 'review-comment.md',
  'review-status': 'review-status.txt',
  'review-verify': 'review-verify-summary.md',
  'review-diff': 'review-diff.patch',
  'draft-warnings': 'draft-scope-warnings.txt',
  manifest: 'e3d-code-state/manifest.tsv',
  plan: 'plan.json',
};

export type ArtifactName = keyof typeof FILES | 'phase-summary';
export const ARTIFACT_NAMES = [...Object.keys(FILES), 'phase-summary'] as ArtifactName[];

/** Longer than any secret, so that none is cut in two before it is looked for. */
const MARGIN_BYTES = 8192;

export interface RunAddress {
  /** A repository's real top folder. */
  repo: string;
  runId: string;
}

/** Runs can be committed, so any part of the path may be a stranger's link. That counts as absent. */
function plainPath({ repo, runId }: RunAddress, file: string): string | undefined {
  const path = join(runFolder(repo, checkedRunId(repo, runId, 'The run id')), file);
  return existsSync(path) && realpathSync(path) === path ? path : undefined;
}

export function artifactsOf(run: RunAddress): ArtifactName[] {
  const summaries = plainPath(run, SUMMARIES);
  return ARTIFACT_NAMES.filter((name) =>
    name === 'phase-summary' ? summaries && namesIn(summaries).length > 0 : plainPath(run, FILES[name]),
  );
}

export function requireRunFolder(run: RunAddress): void {
  if (!plainPath(run, '')) throw new UserError(`${run.repo} has no run "${run.runId}". Check its id.`);
}

/** The beginning of one of a run's files, with secrets hidden. */
export function readArtifact(
  context: Context,
  run: RunAddress,
  { name, phase, maxBytes }: { name: ArtifactName; phase?: number; maxBytes: number },
): { bytes_total: number; truncated: boolean; content: string } {
  if (name === 'phase-summary' && phase === undefined) throw new UserError('Say which phase, with "phase".');
  const path = plainPath(run, name === 'phase-summary' ? `${SUMMARIES}/phase-${phase}.md` : FILES[name]);
  const stats = path ? statSync(path) : undefined;
  if (!path || !stats?.isFile()) {
    const has = artifactsOf(run).join(', ') || 'none yet';
    throw new UserError(`Run ${run.runId} has no ${name}${phase ? ` for phase ${phase}` : ''}. It has: ${has}.`);
  }
  const window = Buffer.alloc(Math.min(stats.size, maxBytes + 2 * MARGIN_BYTES));
  const file = openSync(path, 'r');
  const length = readSync(file, window, 0, window.length, 0);
  closeSync(file);
  const safe = Buffer.from(redact(context, window.toString('utf8', 0, length)));
  const isWhole = length === stats.size;
  const end = Math.min(maxBytes, isWhole ? safe.length : Math.max(0, safe.length - MARGIN_BYTES));
  return {
    bytes_total: stats.size,
    truncated: !isWhole || end < safe.length,
    // As a stream, so that a character which the cut splits is left out.
    content: new TextDecoder().decode(safe.subarray(0, end), { stream: true }),
  };
}

/** The rows of a manifest, by the names in its header. A row that was cut off is left out. */
export function manifestRows(content: string): Record<string, string>[] {
  const [columns = [], ...rows] = content
    .split('\n')
    .slice(0, -1)
    .map((line) => line.split('\t'));
  return rows.map((row) => Object.fromEntries(columns.map((column, index) => [column, row[index] ?? ''])));
}
