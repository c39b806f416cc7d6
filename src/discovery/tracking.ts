import { trackIdea } from '../forge/tracking.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf } from '../jobs/workspace.ts';
import { requestOf } from './findings.ts';

/** Gives each new idea a card, best first. It stops at the first warning, which the rest would only wait to repeat. */
export async function trackIdeas(job: Job, ideas: string[]): Promise<string | undefined> {
  const { repo: root, kind } = ledgerOf(job);
  for (const idea of ideas) {
    const warning = await trackIdea({ root, kind }, job.env, requestOf(job).projectUrl, idea);
    if (warning) return job.redact(warning);
  }
  return undefined;
}
