import type { Progress } from '../core/job.ts';
import type { Opinion, RunRecord } from '../core/run.ts';
import { fenced, paragraphs, timestamp } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf, writeRunFile } from '../jobs/workspace.ts';

import { jsonLines } from '../system/line-reader.ts';
import { requestOf } from './stages.ts';

export const RUN_RECORD = 'record.json';

function stageLog(job: Job): string {
  const entries = job.has('progress.jsonl') ? jsonLines<Progress>(job.read('progress.jsonl').split('\n')) : [];
  const lines = entries.map(
    ({ at, heading, text, type, detail }) =>
      `- ${timestamp(new Date(at))} ${heading}: ${text} ${type}${detail ? `: ${detail}` : ''}`,
  );
  return paragraphs('# Stage log', lines.join('\n'));
}

/** Writes what the run has produced so far to `.e3d-pilot/runs/<run-id>/`, under the original tool's names. */
export function writeRunFiles(job: Job, record: RunRecord): void {
  job.writeJson(RUN_RECORD, record);
  const { negotiation, verification, patch, reviews, stage } = record;
  const said =
    (level: string, against: string) =>
    ({ provider, approved, reply }: Opinion) =>
      `${level} ${provider}: ${approved ? 'approved' : against}\n\n${fenced(job.read(reply), 'markdown')}`;
  const [first, last] = [negotiation[0], negotiation.at(-1)];
  const rounds = negotiation.flatMap(({ opinions }, index) => [
    `## Round ${index + 1}`,
    ...opinions.map(said('###', 'revise')),
  ]);
  const files = {
    'idea-link.txt': `repo\t${workspaceOf(job).repo}\t${requestOf(job).ideaId}\n`,
    'implementation-stage-log.md': stageLog(job),
    'spec-draft.md': first && job.read(first.spec),
    'negotiation-log.md': first && paragraphs('# Negotiation', ...rounds),
    'spec-final.md': last && stage !== 'draft' && stage !== 'negotiate' && job.read(last.spec),
    'review-diff.patch': patch && job.read(patch),
    'review-verify-summary.md': verification && job.read(verification.report),
    'review-comment.md': reviews.length > 0 && paragraphs('# Review', ...reviews.map(said('##', 'blocked'))),
    'review-status.txt': reviews.length > 0 && (stage === 'publish' ? 'approved\n' : 'blocked\n'),
  };
  for (const [name, text] of Object.entries(files)) if (text) writeRunFile(job, name, text);
}
