import { UserError } from '../core/errors.ts';
import type { FleetJobInput, FleetRequest } from '../core/fleet/ideas.ts';
import { ideasCommand } from '../core/fleet/names.ts';
import { JOB_INPUT } from '../core/job.ts';
import { PIPELINE_REQUEST } from '../core/run.ts';
import { idStamp, oneLine } from '../core/text.ts';
import { type Fleet, loadFleetConfig, readFleet } from '../fleet/file.ts';
import { type Part, partsOf } from '../fleet/parts.ts';
import { trackIdea } from '../forge/tracking.ts';
import type { Job } from '../jobs/job.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { Context } from './context.ts';
import { type GateOptions, type Matter, openMatter } from './gate.ts';
import { newJob } from './new-job.ts';
import type { RepoOption } from './repository.ts';

/** A fleet's idea as it stands, and who is about to decide on it. */
export interface FleetCase extends Matter {
  fleet: Fleet;
  parts: Part[];
  tracking: FleetRequest['tracking'];
}

export const fleetFor = ({ cwd, env }: Context, { fleet }: RepoOption): Fleet => readFleet(fleet, cwd, env);

/** The gates' messages name a repository's commands. */
export const inFleetWords = ({ fleet, idea }: FleetCase, message: string): string =>
  message.replace(new RegExp(`e3d-pilot ideas(?= [\\w-]+ ${idea.idea_id})`, 'g'), () => ideasCommand(fleet.file));

export async function withFleetCase<Result>(
  context: Context,
  options: GateOptions,
  work: (subject: FleetCase) => Promise<Result>,
): Promise<Result> {
  const fleet = fleetFor(context, options);
  const { tracking } = loadFleetConfig(fleet);
  const matter = await openMatter(context, new Ledger(fleet.root, 'fleet'), options);
  const track = async (): Promise<void> => {
    const warning = await trackIdea(
      { ...fleet, kind: 'fleet' },
      context.env,
      tracking?.project_url,
      matter.idea.idea_id,
    );
    if (warning) context.say(warning);
  };
  const subject = {
    ...matter,
    place: { fleet: fleet.file },
    fleet,
    tracking,
    track,
    parts: partsOf(matter, fleet.repos, context.env),
  };
  return work(subject).catch((error) => {
    if (error instanceof UserError) error.message = inFleetWords(subject, error.message);
    throw error;
  });
}

/** Runs `work` on one target, and names that target in what it throws. */
export async function atPart<Result>(part: Part, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof UserError ? new UserError(`${part.name}: ${part.explain(error.message)}`) : error;
  }
}

/** A job for the idea that waits to be accepted by its gate. */
export async function prepareFleetJob(
  { context, fleet, idea, parts, digest, actor, tracking }: FleetCase,
  kind: 'fleetImplement' | 'fleetMerge',
  { keepGoing, ...request }: Partial<FleetRequest> & Pick<FleetJobInput, 'keepGoing'>,
): Promise<Job> {
  await context.session();
  const { idea_id } = idea;
  const isMerge = kind === 'fleetMerge';
  const job = newJob(context, {
    id: `${isMerge ? 'merge' : 'impl'}-${idea_id.slice(5)}-fleet-${idStamp()}`,
    kind,
    label: oneLine(idea.title ?? idea_id, 100),
    summary: `${isMerge ? 'Merge' : 'Implement'} ${idea_id}`,
    fleet: fleet.file,
    idea_id,
  });
  job.writeJson(PIPELINE_REQUEST, {
    ideaId: idea_id,
    digest,
    actor,
    tracking,
    repos: fleet.repos,
    ...request,
  } satisfies FleetRequest);
  job.writeJson(JOB_INPUT, { job: job.id, targets: parts.map(({ name }) => name), keepGoing } satisfies FleetJobInput);
  return job;
}
