import { CancellationScope, isCancellation, setCurrentDetails } from '@temporalio/workflow';
import { answered, hasConverged } from '../src/core/debate/result.ts';
import type { DebatePlan, DebateRecord, Turn } from '../src/core/debate/types.ts';
import type { Ending, JobInput } from '../src/core/job.ts';
import { ask } from './ask.ts';
import { runJob, stop } from './job.ts';
import { step } from './step.ts';

/** The first choice and two who may take over. */
const SYNTHESIS_TRIES = 3;

export function debate(input: JobInput & DebatePlan): Promise<Ending> {
  const { job, seats, rounds, synthesizers, searching, place, timeLimit } = input;
  const record: DebateRecord = { rounds: [], syntheses: [] };
  const turns = (): Turn[][] =>
    record.rounds.map((calls) => answered(calls).map(({ provider, reply }) => ({ provider, reply })));

  async function argue(): Promise<string[]> {
    let remaining = seats;
    for (let round = 1; round <= rounds && remaining.length >= 2 && !hasConverged(record.rounds); round++) {
      setCurrentDetails(`Round ${round} of ${rounds}: ${remaining.join(', ')}`);
      const earlier = turns();
      const calls = remaining.map((seat) => {
        const id = `round-${round}-seat-${seats.indexOf(seat) + 1}`;
        return ask({
          job,
          id,
          ask: 'seat',
          input: { seat, earlier },
          provider: seat,
          heading: `Round ${round}`,
          search: searching.includes(seat),
        });
      });
      record.rounds.push(await Promise.all(calls));
      remaining = answered(record.rounds.at(-1)).map(({ provider }) => provider);
    }
    return remaining;
  }

  async function reachVerdict(): Promise<void> {
    const remaining = await argue();
    if (answered(record.rounds[0]).length < 2) stop('fewer than two seats answered, so there was no debate');

    setCurrentDetails('Synthesis');
    const able = synthesizers.filter((provider) => remaining.includes(provider) || !seats.includes(provider));
    for (const [index, provider] of able.slice(0, SYNTHESIS_TRIES).entries()) {
      const result = await ask({
        job,
        id: `synthesis-${index + 1}`,
        ask: 'synthesis',
        input: { rounds: turns() },
        provider,
        heading: 'Synthesis',
      });
      record.syntheses.push(result);
      if (result.ok) return;
    }
    const causes = record.syntheses.flatMap((call) => (call.ok ? [] : [` ${call.provider}: ${call.reason}.`]));
    stop(`no synthesizer answered.${causes.join('')}`);
  }

  async function story(): Promise<void> {
    if (place) await step('Wait for a free slot').awaitTurn({ job, place });
    if (!timeLimit) return reachVerdict();
    try {
      await CancellationScope.withTimeout(timeLimit.seconds * 1000, reachVerdict);
    } catch (error) {
      if (!isCancellation(error) || CancellationScope.current().consideredCancelled) throw error;
      record.timedOut = true;
      stop(`it timed out after ${timeLimit.seconds} s. Ask for fewer rounds, or raise ${timeLimit.setting}`);
    }
  }

  return runJob(story, (ending) => step('Write the transcript').closeDebate({ job, ending, record }));
}
