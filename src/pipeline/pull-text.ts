import { parseReview } from '../core/asks/execute.ts';
import { inert } from '../core/forge/inert.ts';
import { changedLines, type FileChange } from '../core/guards.ts';
import { shortSha } from '../core/ideas/pull.ts';
import { describeObjection } from '../core/objections.ts';
import type { Judgement, RunRecord } from '../core/run.ts';
import { count, dollars, fenced, head, oneLine, paragraphs } from '../core/text.ts';
import { commitsOf } from '../executor/landed.ts';
import { stateOf, taskOf } from '../executor/state.ts';
import type { Job } from '../jobs/job.ts';
import { workspaceOf } from '../jobs/workspace.ts';
import { jobTally } from '../spend/governor.ts';
import { totalsOf } from '../spend/report.ts';
import { requestOf } from './request.ts';
import { objectionRecords, researchOf } from './run-files.ts';

/** With these, the text stays under the 65,536 characters that GitHub allows. */
const SUMMARY_CHARS = 8000;
const RESEARCH_CHARS = 1000;
const MOST_ITEMS = 15;

const line = (text: string, limit = 400): string => inert(oneLine(text, limit));

/** A heading or an open fence inside a quote cannot pass for our own text, or swallow it. */
const quoted = (text: string): string => text && inert(text).replace(/^/gm, '> ');

function list(items: string[]): string {
  const more = items.length > MOST_ITEMS ? [`and ${items.length - MOST_ITEMS} more`] : [];
  return [...items.slice(0, MOST_ITEMS), ...more].map((item) => `- ${item}`).join('\n');
}

function whatChanged(job: Job, changes: FileChange[]): string[] {
  const commits = commitsOf(job).map(
    ({ task, commit }) =>
      `${shortSha(commit)} ${line(taskOf(job, task).title)} (${line(stateOf(job, task).provider ?? '')})`,
  );
  return [
    `## What changed\n\n${count(changes.length, 'file')}, ${count(changedLines(changes), 'line')}.`,
    list(commits),
  ];
}

function howChecked(job: Job, { judgements, repairs }: RunRecord): (string | false)[] {
  const { head: commit, reviews } = judgements.at(-1) as Judgement;
  const { skippedReviewers } = requestOf(job);
  const verdicts = reviews.map(
    ({ provider, reply }) => `**${line(provider)}** approved: ${line(parseReview(job.read(reply)).reason)}`,
  );
  return [
    `## How it was checked\n\nThese passed on ${shortSha(commit)}${repairs > 0 ? `, after ${count(repairs, 'repair')}` : ''}. The commit after it adds only the audit files.`,
    fenced(
      workspaceOf(job)
        .verify.slice(0, MOST_ITEMS)
        .map((command) => oneLine(command))
        .join('\n'),
      'sh',
    ),
    list([...verdicts, ...skippedReviewers.map((name) => `**${line(name)}** was skipped, as it is not installed`)]),
  ];
}

function howAgreed(job: Job, record: RunRecord): string[] {
  const { negotiation } = record;
  const panel = negotiation.at(-1)?.opinions.map(({ provider }) => line(provider));
  if (!panel) return [];
  const raised = objectionRecords(job, record).flatMap(({ round, provider, status, objections }) =>
    objections.map(
      (objection) =>
        `Round ${round}, ${line(provider)}${status === 'approved' ? ', not pressed' : ''}: ${line(describeObjection(objection), 600)}`,
    ),
  );
  return [
    `## How the spec was agreed\n\n${panel.join(', ')} approved it in round ${negotiation.length}.`,
    list(raised),
  ];
}

/** What a reviewer reads first: the body of a new pull request, or the comment on one that was revised. */
export function pullText(job: Job, record: RunRecord, changes: FileChange[], audit: Record<string, string>): string {
  const { summary, whyNew, issue, ideaId, revision } = requestOf(job);
  const { calls, usd, unknown_price_calls } = totalsOf(jobTally(job).rows.values());
  const research = !revision && researchOf(job)?.trim();
  const opening = revision
    ? [
        revision.causes
          ? 'This answers the failed checks and the comments above.'
          : `Requested: ${line(revision.requests?.join('; ') ?? '', 2000)}`,
      ]
    : [
        quoted(head(summary.trim(), SUMMARY_CHARS)),
        whyNew && `**Why it is new:** ${line(whyNew, 1000)}`,
        issue ? `Closes #${issue}` : '',
      ];
  const links = Object.entries(audit).map(([name, target]) => `[${name}](${target})`);
  const text = paragraphs(
    ...opening,
    ...whatChanged(job, changes),
    ...howChecked(job, record),
    ...howAgreed(job, record),
    research && `## From the research\n\n${quoted(head(research, RESEARCH_CHARS))}`,
    `## Record\n\n${links.join(' · ')}`,
    `Run \`${job.id}\`: ${count(calls, 'model call')}${unknown_price_calls === 0 ? `, ${dollars(usd)}` : ''}. To merge it: \`e3d-pilot ideas approve-merge ${ideaId}\`, then \`e3d-pilot ideas merge ${ideaId}\`.`,
  );
  return job.redact(text);
}
