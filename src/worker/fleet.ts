import { durable } from '../../activities/durable.ts';
import type { TargetActivities, TargetInput, TurnActivities } from '../../activities/fleet.ts';
import type { Context } from '../app/context.ts';
import { buildTarget } from '../app/fleet-build.ts';
import { checkTargets, mergeTarget } from '../app/fleet-land.ts';
import { takeTurn } from '../app/turn.ts';
import { lastName, type TurnInput } from '../core/fleet/batch.ts';
import type { JobInput } from '../core/job.ts';
import type { Session } from '../engine/session.ts';
import { closeFleetImplement } from '../fleet/close.ts';
import { memberJobs, Offspring } from '../fleet/offspring.ts';
import { Job } from '../jobs/job.ts';
import { contextFor } from './context.ts';

/** The activities that call the app, as a command would. */
export function turnActivities(session: () => Session): TurnActivities & TargetActivities {
  const jobOf = ({ job }: JobInput): Job => new Job(session().engine.home, job);
  const madeBy = (turn: TurnInput): Offspring => new Offspring(jobOf(turn), turn.index);
  /** A step of a fleet's idea. The members' jobs that it makes are noted as that idea's. */
  const forIdea = <Input extends JobInput, Result>(
    work: (context: Context, job: Job, input: Input) => Promise<Result>,
  ) =>
    durable(
      (input: Input) => {
        const job = jobOf(input);
        const say = (text: string): void => job.report({ type: 'note', key: 'said', text: job.redact(text) });
        return work(
          contextFor(session(), job.access, { say, onJob: (made) => memberJobs(job).note(made) }),
          job,
          input,
        );
      },
      (input) => memberJobs(jobOf(input)).key,
    );
  return {
    buildTarget: forIdea((context, job, { index }: TargetInput) => buildTarget(context, job, index)),
    checkTargets: forIdea(checkTargets),
    mergeTarget: forIdea((context, job, { index }: TargetInput) => mergeTarget(context, job, index)),
    closeFleetImplement: durable((input) =>
      closeFleetImplement(jobOf(input), input.ending, (job) => session().cancelJob(job)),
    ),
    takeTurn: durable(
      (turn: TurnInput) => {
        const [batch, made] = [jobOf(turn), madeBy(turn)];
        const say = (message: string): void =>
          batch.report({ type: 'note', key: 'said', text: `${lastName(turn.path)}: ${batch.redact(message)}` });
        return takeTurn(contextFor(session(), batch.access, { say, onJob: (job) => made.note(job) }), turn, made);
      },
      (turn) => madeBy(turn).key,
    ),
    stopTurn: durable((turn: TurnInput) => madeBy(turn).stop((job) => session().cancelJob(job))),
  };
}
