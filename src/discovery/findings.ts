import { besideReply } from '../calls/files.ts';
import { factSections, REPOSITORY_TOPICS } from '../core/discovery/facts.ts';
import {
  DISCOVERY_REQUEST,
  type DiscoveryInput,
  type DiscoveryRequest,
  FACTS,
  type Facts,
  FINDINGS,
} from '../core/discovery/types.ts';
import { type CallResult, type CallSuccess, JOB_INPUT, type Ref, type SearchReport } from '../core/job.ts';
import { MAIN_WORKTREE } from '../core/run.ts';
import { head, oneLine, paragraphs, plain, timestamp } from '../core/text.ts';
import { checkOut, repositoryOf } from '../executor/worktrees.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf, workspaceOf, writeRunFile } from '../jobs/workspace.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { gatherFacts, topicsFor } from './facts.ts';

/** Of each researcher's reply, in the findings that the ideators are sent. */
const REPLY_CHARS = 20_000;

export const requestOf = (job: Job): DiscoveryRequest => job.readJson(DISCOVERY_REQUEST);
export const inputOf = (job: Job): DiscoveryInput => job.readJson(JOB_INPUT);
export const successes = <Brief>(calls: CallResult<Brief>[]): CallSuccess<Brief>[] => calls.filter((call) => call.ok);
export const promptOf = (job: Job, { reply }: CallSuccess<unknown>): string =>
  job.read(besideReply(reply, 'prompt.md'));

export const storeFacts = (job: Job, facts: Facts): Ref =>
  job.write(
    FACTS,
    JSON.stringify(facts, (_, value) => (typeof value === 'string' ? job.redact(value) : value)),
  );

/** Makes the worktree that models read, and gathers what they are told. */
export async function surveyRepository(job: Job): Promise<void> {
  await job.once('survey', async () => {
    const { repo, baseSha: commit } = workspaceOf(job);
    requireUnpaused(repo);
    const { researchers, ideators } = inputOf(job);
    const topics = topicsFor({ discover: researchers.length > 0, ideate: ideators.length > 0 });
    const [facts] = await Promise.all([
      gatherFacts(repositoryOf(job), job.env, { commit, ledger: ledgerOf(job), request: requestOf(job), topics }),
      checkOut(job, MAIN_WORKTREE, commit),
    ]);
    storeFacts(job, facts);
  });
}

function researchOf(job: Job, call: CallResult, limit = Infinity): string {
  if (!call.ok) return `**${call.provider}** gave no answer: ${call.reason}`;
  const { citations = [] } = call.search ? job.readJson<SearchReport>(call.search) : {};
  const sources = citations.map(({ title, url }) => `- ${oneLine(`${title ?? ''} ${url}`, 500)}`);
  return paragraphs(
    `**From ${call.answeredBy ?? call.provider}:**`,
    head(plain(job.read(call.reply)).trim(), limit),
    sources.length > 0 && `Sources:\n${sources.join('\n')}`,
  ).trimEnd();
}

/** Throws afterwards if ideation is to follow and the place has been paused meanwhile. `closing` is a last section. */
export function writeFindings(job: Job, calls: CallResult[], closing?: Ref | null): void {
  const { repo, kind } = ledgerOf(job);
  const { runId, focus, baseBranch, unavailable, fleet } = requestOf(job);
  const absent = unavailable
    .filter(({ stage }) => stage === 'discover')
    .map(({ provider, reason }) => `**${provider}** was not asked: ${reason}`);
  if (!job.has(FINDINGS)) {
    const about = fleet
      ? { repos: fleet.repos.length }
      : { head_sha: workspaceOf(job).baseSha, base_branch: baseBranch };
    const front = { ...about, run_id: runId, focus, generated_at: timestamp() };
    const findings = paragraphs(
      ['---', ...Object.entries(front).map(([name, value]) => `${name}: ${value}`), '---'].join('\n'),
      '# Findings',
      ...factSections(job.readJson<Facts>(FACTS), fleet ? ['portfolio'] : REPOSITORY_TOPICS),
      fleet ? '## Cross-Repo Context' : '## External Context',
      ...calls.map((call) => researchOf(job, call, REPLY_CHARS)),
      ...absent,
      closing ? job.read(closing) : undefined,
    );
    for (const call of successes(calls).slice(0, 1)) writeRunFile(job, 'discover-prompt.md', promptOf(job, call));
    writeRunFile(job, 'discover-external-context.md', paragraphs(...calls.map((call) => researchOf(job, call))));
    writeRunFile(job, FINDINGS, findings);
    job.write(FINDINGS, findings);
  }
  if (inputOf(job).ideators.length > 0) requireUnpaused(repo, kind);
}
