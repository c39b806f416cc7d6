import type { Alarm } from '../src/core/operations/schedule.ts';
import { step } from './step.ts';

/** One firing of a schedule. Anyone at the engine's port can cause one, so it does only what the home folder says is due. */
export async function scheduled({ schedule }: Alarm): Promise<string> {
  const { run } = await step('See whether a run is due').claimRun({ schedule });
  if (!run) return 'not due';
  const { state } = await step(`Start job ${run}, and wait for it`).finishRun({ schedule, run });
  return state;
}
