import { existsSync, realpathSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { besideReply } from '../calls/files.ts';
import type { CallSuccess, Ref } from '../core/job.ts';
import { objectionRecord, specDiff } from '../core/objections.ts';
import { type Opinion, RUN_RECORD, type RunRecord } from '../core/run.ts';
import { fenced, oneLine, paragraphs, timestamp } from '../core/text.ts';
import { landingsOf } from '../executor/landed.ts';
import { stateOf, taskOf } from '../executor/state.ts';
import type { Job } from '../jobs/job.ts';
import { progressOf } from '../jobs/progress.ts';
import { workspaceOf, writeRunFile } from '../jobs/workspace.ts';
import { runFolder } from '../ledger/layout.ts';
import { sha256 } from '../system/digest.ts';
import { readIfPresent, writeWhole } from '../system/files.ts';
import { requestOf } from './request.ts';

/** By name. One without text does not exist at this point of the run. */
export type RunFiles = Record<string, string | false | undefined>;

export const COMMIT_PATHS: Ref = 'commit-paths.json';

const writtenAt = (job: Job, ref: Ref): string => timestamp(statSync(job.path(ref)).mtime);

const said =
  (job: Job, level: string, against: string) =>
  ({ provider, approved, reply }: Opinion): string =>
    `${level} ${provider}: ${approved ? 'approved' : against}\n\n${fenced(job.read(reply), 'markdown')}`;

function stageLog(job: Job): string {
  const entries = progressOf(job);
  const lines = entries.map(
    ({ at, heading, text, type, detail }) =>
      `- ${timestamp(new Date(at))} ${heading}: ${text} ${type}${detail ? `: ${detail}` : ''}`,
  );
  return paragraphs('# Stage log', lines.join('\n'));
}

function negotiationLog(job: Job, { negotiation }: RunRecord): string {
  const rounds = negotiation.flatMap(({ spec, opinions, editedBy }, index) => {
    const [text, previous] = [job.read(spec), negotiation[index - 1]];
    return [
      `## Round ${index + 1}`,
      `Spec ${sha256(text)}${editedBy ? `, as edited by ${editedBy}` : ''}`,
      previous && fenced(specDiff(job.read(previous.spec), text).join('\n') || 'No change.', 'diff'),
      ...opinions.map(said(job, '###', 'revise')),
    ];
  });
  const guidance = requestOf(job).guidance.map((text) => `## Guidance\n\n${fenced(text)}`);
  return paragraphs('# Negotiation', ...rounds, ...guidance);
}

export function objectionRecords(job: Job, { negotiation }: RunRecord): ReturnType<typeof objectionRecord>[] {
  return negotiation.flatMap(({ spec, opinions, leg = 1 }, index) =>
    opinions.map(({ provider, reply }, seat) =>
      objectionRecord(
        {
          runId: job.id,
          invocation: leg,
          round: index + 1,
          reviewerIndex: seat + 1,
          provider,
          reply: job.read(reply),
          before: job.read(spec),
          after: job.read(negotiation[index + 1]?.spec ?? spec),
          recordedAt: writtenAt(job, reply),
        },
        sha256,
      ),
    ),
  );
}

/** A model's words as one field of a table, which a spreadsheet must not take for a formula or a quotation. */
const cell = (text: string): string => oneLine(text).replace(/^[=+@"-]/, "'$&");

/** Which model wrote which commit, in the columns of the original tool's executor and three more. */
function coderFiles(job: Job): RunFiles {
  const columns = 'timestamp spec phase title provider model mode dry_run exit_status task commit files'.split(' ');
  const files: RunFiles = {};
  const paths = job.find<Record<string, string[]>>(COMMIT_PATHS) ?? {};
  const rows = landingsOf(job).flatMap(({ task, commit, changed }) => {
    const { summary } = stateOf(job, task);
    if (!summary) return [];
    const call = job.readJson<CallSuccess<null>>(besideReply(summary, 'json'));
    files[`e3d-code-state/summaries/${task}.md`] = job.read(summary);
    const [phase, title] = [task.replace(/^phase-/, ''), cell(taskOf(job, task).title)];
    const coder = [call.provider, cell(call.model ?? ''), 'run', '0', '0'];
    const made = changed ? [commit, JSON.stringify(paths[commit] ?? [])] : ['', '[]'];
    return [[writtenAt(job, summary), 'spec-final.md', phase, title, ...coder, task, ...made]];
  });
  const table = [columns, ...rows].map((row) => `${row.join('\t')}\n`).join('');
  return { ...files, 'e3d-code-state/manifest.tsv': rows.length > 0 && table };
}

function reviewLog(job: Job, { judgements }: RunRecord): string {
  const rounds = judgements.flatMap(({ head, verification, reviews }) => [
    `## Commit ${head}`,
    verification.setback && `Verification failed: ${verification.setback.reason}`,
    ...reviews.map(said(job, '###', 'blocked')),
  ]);
  return paragraphs('# Review', ...rounds);
}

/** A file that the discovery run left. A link is passed over, since the folder may have come in a commit and this is published. */
function sourceFile(job: Job, name: string): string | undefined {
  const { sourceRun } = requestOf(job);
  const path = sourceRun && join(runFolder(workspaceOf(job).repo, sourceRun), name);
  return path && existsSync(path) && realpathSync(path) === path ? job.redact(readIfPresent(path) ?? '') : undefined;
}

/** The end of the findings. The facts above it list local branches and commits, which may never have been pushed. */
export const researchOf = (job: Job): string | undefined =>
  /^## External Context$\s*(.*)/ms.exec(sourceFile(job, 'findings.md') ?? '')?.[1];

function sourceFiles(job: Job): RunFiles {
  const research = researchOf(job);
  const findings = research && `# Findings\n\n## External Context\n\n${research}`;
  return { 'findings.md': findings, 'candidates.md': sourceFile(job, 'candidates.md') };
}

/** The run's own account of itself, under the original tool's names. */
function ownFiles(job: Job, record: RunRecord): RunFiles {
  const { negotiation, judgements, spec, stage } = record;
  const [draft, judged] = [negotiation.at(-1), judgements.at(-1)];
  const records = objectionRecords(job, record).map((line) => `${JSON.stringify(line)}\n`);
  const blocked = judged?.verification.setback || judged?.reviews.some(({ approved }) => !approved);
  return {
    'implementation-stage-log.md': stageLog(job),
    'spec-draft.md': draft && job.read(draft.spec),
    'negotiation-log.md': records.length > 0 && negotiationLog(job, record),
    'negotiation-objections.jsonl': records.join(''),
    'spec-final.md': spec && job.read(spec),
    ...coderFiles(job),
    'review-diff.patch': judged && job.read(judged.patch),
    'review-verify-summary.md': judged && job.read(judged.verification.report),
    'review-comment.md': judged && reviewLog(job, record),
    'review-status.txt': stage === 'publish' ? 'approved\n' : blocked && 'blocked\n',
  };
}

const AUDITED = /^(findings|candidates|spec-final|negotiation-.*|review-comment|e3d-code-state\/manifest)\.\w+$/;

/** The files that are committed with the work. Commands' output is not among them: it may hold a secret that we cannot know. */
export function auditFiles(job: Job, record: RunRecord): Record<string, string> {
  const files = Object.entries({ ...sourceFiles(job), ...ownFiles(job, record) });
  return Object.fromEntries(
    files.flatMap(([name, text]) => (text && AUDITED.test(name) ? [[name, job.redact(text)]] : [])),
  );
}

/** The folders in which people find the run's files: its own, and that of the discovery run which `run` went on from. */
export function runFolders(job: Job): string[] {
  const { mirror, sourceRun } = requestOf(job);
  return [job.id, ...(mirror && sourceRun ? [sourceRun] : [])].map((run) => runFolder(workspaceOf(job).repo, run));
}

export function showFiles(job: Job, files: RunFiles): void {
  writeRunFile(job, 'idea-link.txt', `repo\t${workspaceOf(job).repo}\t${requestOf(job).ideaId}\n`);
  for (const folder of runFolders(job)) {
    for (const [name, text] of Object.entries(files)) {
      const path = join(folder, name);
      if (!text) rmSync(path, { force: true });
      else if (readIfPresent(path) !== text) writeWhole(path, text);
    }
  }
}

/** Stores the record, and writes what the run has produced so far to `.e3d-pilot/runs/<run-id>/`. */
export function writeRunFiles(job: Job, record: RunRecord): void {
  job.writeJson(RUN_RECORD, record);
  showFiles(job, { ...ownFiles(job, record), 'paused-before.txt': undefined });
}
