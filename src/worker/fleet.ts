import { durable } from '../../activities/durable.ts';
import type { TurnActivities } from '../../activities/fleet.ts';
import { takeTurn } from '../app/turn.ts';
import { lastName, type TurnInput } from '../core/fleet/batch.ts';
import type { Session } from '../engine/session.ts';
import { Offspring } from '../fleet/offspring.ts';
import { Job } from '../jobs/job.ts';
import { contextFor } from './context.ts';

/** The activities that call the app, as a command would. */
export function turnActivities(session: () => Session): TurnActivities {
  const batchOf = ({ job }: TurnInput): Job => new Job(session().engine.home, job);
  const madeBy = (turn: TurnInput): Offspring => new Offspring(batchOf(turn), turn.index);
  return {
    takeTurn: durable(
      (turn: TurnInput) => {
        const [batch, made] = [batchOf(turn), madeBy(turn)];
        const say = (message: string): void =>
          batch.report({ type: 'note', key: 'said', text: `${lastName(turn.path)}: ${batch.redact(message)}` });
        return takeTurn(contextFor(session(), batch.access, { say, onJob: (job) => made.note(job) }), turn, made);
      },
      (turn) => madeBy(turn).key,
    ),
    stopTurn: durable((turn: TurnInput) => madeBy(turn).stop((job) => session().cancelJob(job))),
  };
}
