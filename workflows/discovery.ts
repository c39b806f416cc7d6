import { setCurrentDetails } from '@temporalio/workflow';
import type { AskName, BriefOf, CallRequest } from '../src/core/asks/index.ts';
import type { DiscoveryInput, DiscoveryRecord, Topic } from '../src/core/discovery/types.ts';
import type { CallResult, Ending } from '../src/core/job.ts';
import { MAIN_WORKTREE } from '../src/core/run.ts';
import { ask } from './ask.ts';
import { checkForRepeats } from './dedup.ts';
import { runJob, stop } from './job.ts';
import { step } from './step.ts';

/** Asks all members at once. A spent quota is waited out only when nobody else has answered, and then the earliest. */
async function panel<Name extends AskName>(requests: CallRequest<Name>[]): Promise<CallResult<BriefOf<Name>>[]> {
  const results = await Promise.all(requests.map((request) => ask({ ...request, leaveQuota: true })));
  if (results.some(({ ok }) => ok)) return results;
  const resets = results.map((result) => (!result.ok && result.quota?.resetAt) || Infinity);
  const first = resets.indexOf(Math.min(...resets));
  if (resets[first] !== Infinity) results[first] = await ask(requests[first] as CallRequest<Name>);
  return results;
}

function requireAnswer(stage: string, results: CallResult[]): void {
  const causes = results.flatMap((result) => (result.ok ? [] : [`${result.provider}: ${result.reason}`]));
  if (causes.length === results.length) stop(`no provider answered in ${stage}. ${causes.join('; ')}`);
}

/** Researches a repository or a fleet, proposes ideas for it, or both. It approves nothing. */
export function discovery(input: DiscoveryInput): Promise<Ending> {
  const { job, researchers, searching, ideators, scorers, replay, checker, tracks, fleet } = input;
  const record: DiscoveryRecord = { discover: [], ideate: [], score: [] };
  const reading = { job, worktree: fleet ? undefined : MAIN_WORKTREE };

  async function discover(): Promise<void> {
    setCurrentDetails(`Discover: ${researchers.join(', ')}`);
    const requests = researchers.map((provider, index): CallRequest<'discover' | 'discoverOnWeb' | 'discoverFleet'> => {
      const common = { id: `discover-${index + 1}`, input: {}, provider, heading: 'Discover' };
      const search = searching.includes(provider);
      if (fleet) return { ...common, job, ask: 'discoverFleet', search };
      return search ? { ...common, job, ask: 'discoverOnWeb', search } : { ...common, ...reading, ask: 'discover' };
    });
    const [calls, closing] = await Promise.all([
      panel(requests),
      fleet ? step('Look at live operations').watchOperations({ job }) : null,
    ]);
    record.discover = calls;
    requireAnswer('discover', record.discover);
    await step('Write the findings').writeFindings({ job, calls, closing });
  }

  async function ideate(): Promise<void> {
    setCurrentDetails(`Ideate: ${ideators.join(', ')}`);
    const known: Topic[] = researchers.length > 0 ? ['ideas', 'runs'] : ['branches', 'pulls', 'ideas', 'runs'];
    const common = { ...reading, ask: fleet ? 'ideateFleet' : 'ideate', input: { known }, heading: 'Ideate' } as const;
    record.ideate = await panel(
      ideators.map((provider, index) => ({ ...common, id: `ideate-${index + 1}`, provider })),
    );
    requireAnswer('ideate', record.ideate);
  }

  /** Without it the proposers' scores still rank the candidates, so no worker is waited for or needed. */
  async function score() {
    const candidates = await step('List the candidates to score').shortlist({ job, calls: record.ideate });
    if (!candidates) return [];
    const common = { ...reading, ask: fleet ? 'scoreFleet' : 'score', heading: 'Score', leaveQuota: true } as const;
    return Promise.all(
      scorers.map((provider, worker) =>
        ask({ ...common, id: `score-${worker + 1}`, input: { candidates, worker }, provider }),
      ),
    );
  }

  async function story(): Promise<void> {
    if (!replay) await step('Gather the facts')[fleet ? 'surveyFleet' : 'surveyRepository']({ job });
    if (researchers.length > 0) await discover();
    if (ideators.length > 0) await ideate();
    else if (!replay) return;
    const scores = scorers.length > 0 ? await score() : [];
    record.score = scores;
    const ideas = await step('Rank and propose').proposeCandidates({ job, calls: record.ideate, scores });
    if (ideas.length === 0) return;
    [record.check, record.untracked] = await Promise.all([
      checker ? checkForRepeats({ job, checker, ideas }) : undefined,
      tracks ? step('Add cards to the project').trackIdeas({ job, ideas }) : undefined,
    ]);
  }

  return runJob(story, (ending) => step('Record the outcome').closeDiscovery({ job, ending, record }));
}
