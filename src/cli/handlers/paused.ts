import { Paused } from '../../app/unattended.ts';
import { report, say } from '../output.ts';

/** For the commands that cron runs: a pause makes them do nothing, and is no failure. `nothing` is their JSON then. */
export async function unlessPaused(
  options: { json?: boolean },
  nothing: object,
  work: () => Promise<void>,
): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Paused)) throw error;
    if (options.json) say(error.message);
    report(options, nothing, () => error.message);
  }
}
