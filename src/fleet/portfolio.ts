import pLimit from 'p-limit';
import type { Facts, OwnTopic, Portfolio } from '../core/discovery/types.ts';
import { nameIn } from '../core/fleet/names.ts';
import { fenced, head, oneLine } from '../core/text.ts';
import { gatherFacts } from '../discovery/facts.ts';
import { requestOf, storeFacts } from '../discovery/findings.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf } from '../jobs/workspace.ts';
import { requireUnpaused } from '../ledger/layout.ts';
import { openMember } from './file.ts';

/** For all repositories together, which is about 50,000 tokens, and for any one of them. */
const PORTFOLIO_CHARS = 200_000;
const REPOSITORY_CHARS = 18_000;

/** Gathers a digest of each repository, and what the fleet has been offered before. */
export async function surveyFleet(job: Job): Promise<void> {
  await job.once('survey', async () => {
    const ledger = ledgerOf(job);
    requireUnpaused(ledger.repo, ledger.kind);
    const request = requestOf(job);
    const { repos, heads } = request.fleet as Portfolio;
    const gather = async (index: number, topics: OwnTopic[]): Promise<Facts> => {
      const repository = await openMember(repos[index] as string, job.env);
      return gatherFacts(repository, job.env, { commit: heads[index] as string, ledger, request, topics });
    };
    const share = Math.min(REPOSITORY_CHARS, Math.floor(PORTFOLIO_CHARS / repos.length));
    const digests = pLimit(8).map(repos, async (path, index) => {
      const { layout, docs } = await gather(index, ['layout', 'docs']);
      const text = `Top folder: ${oneLine(layout?.text ?? '', Math.ceil(share / 10))}\n\n${docs?.gap ?? docs?.text}`;
      return `### ${oneLine(nameIn(repos, path))}\n\nhead_sha: ${heads[index]}\n\n${fenced(head(text, share))}`;
    });
    const [past, sections] = await Promise.all([gather(0, ['ideas', 'runs']), digests]);
    storeFacts(job, { ...past, portfolio: { heading: 'Portfolio', text: sections.join('\n\n'), laidOut: true } });
  });
}
