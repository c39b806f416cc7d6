import type { CheckRecord, DedupInput, DiscoveryRecord, Repeat } from '../src/core/discovery/types.ts';
import type { CallResult, JobInput, Ref } from '../src/core/job.ts';
import { closeDedup, closeDiscovery } from '../src/discovery/close.ts';
import { surveyRepository, writeFindings } from '../src/discovery/findings.ts';
import { proposeCandidates, shortlist } from '../src/discovery/ideation.ts';
import { noteRepeats, prepareComparisons } from '../src/discovery/repeats.ts';
import type { ScoreCall } from '../src/discovery/scoring.ts';
import { trackIdeas } from '../src/discovery/tracking.ts';
import { Job } from '../src/jobs/job.ts';
import { type Closing, durable, jobStep } from './durable.ts';

type Answers = JobInput & { calls: CallResult[] };

export function discoveryActivities(home: string) {
  const step = jobStep(home);
  return {
    surveyRepository: step(surveyRepository),
    writeFindings: step((job, { calls, closing }: Answers & { closing: Ref | null }) =>
      writeFindings(job, calls, closing),
    ),
    shortlist: step((job, { calls }: Answers) => shortlist(job, calls)),
    proposeCandidates: step((job, { calls, scores }: Answers & { scores: ScoreCall[] }) =>
      proposeCandidates(job, calls, scores),
    ),
    trackIdeas: step((job, { ideas }: JobInput & { ideas: string[] }) => trackIdeas(job, ideas)),
    closeDiscovery: durable(({ job, ending, record }: Closing<DiscoveryRecord>) =>
      closeDiscovery(new Job(home, job), ending, record),
    ),

    prepareComparisons: step((job, { checker, ideas }: DedupInput) => prepareComparisons(job, checker, ideas)),
    noteRepeats: step((job, { repeats }: JobInput & { repeats: Repeat[] }) => noteRepeats(job, repeats)),
    closeDedup: durable(({ job, ending, record }: Closing<CheckRecord | undefined>) =>
      closeDedup(new Job(home, job), ending, record),
    ),
  };
}
