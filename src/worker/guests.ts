import { durable } from '../../activities/durable.ts';
import type { GuestActivities } from '../../workflows/hosts.ts';
import { takeTurn } from '../app/turn.ts';
import { bareTurn, type TurnInput } from '../core/fleet/batch.ts';
import type { Visit } from '../core/hosts/types.ts';
import type { Session } from '../engine/session.ts';
import { Offspring } from '../fleet/offspring.ts';
import { answerCall, type Lender } from '../hosts/answer-call.ts';
import { Guest } from '../hosts/guest.ts';
import { type Runner, runCommand } from '../hosts/run-command.ts';
import { underTerms } from '../hosts/terms.ts';
import { contextFor } from './context.ts';

/** What this worker does for other hosts, always with its own settings and keys. */
export function guestActivities(session: Session, service: Lender & Runner): GuestActivities {
  const { home } = session.engine;
  const { access, repos } = service;
  const madeBy = ({ job, index }: TurnInput): Offspring => new Offspring(new Guest(home, job), index);

  async function takeGuestTurn(turn: TurnInput) {
    const terms = turn.routes?.[turn.host ?? '']?.terms;
    if (!terms || !repos.includes(turn.path)) return bareTurn('failed', `host ${turn.host} does not serve it any more`);
    const profile = { ...access.profile, env: underTerms(access.profile.env, terms) };
    const made = madeBy(turn);
    const context = contextFor(session, { ...access, profile }, { say: console.warn, onJob: (job) => made.note(job) });
    return takeTurn(context, turn, made);
  }

  return {
    answerCall: durable(({ id }: Visit, signal) => answerCall(service, new Guest(home, id), signal)),
    runCommand: durable(({ id }: Visit, signal) => runCommand(service, new Guest(home, id), signal)),
    takeTurn: durable(takeGuestTurn, (turn) => madeBy(turn).key),
    stopTurn: durable((turn: TurnInput) => madeBy(turn).stop((job) => session.cancelJob(job))),
  };
}
