import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Ref } from '../core/job.ts';
import { Job } from '../jobs/job.ts';
import { namesIn } from '../system/files.ts';

/** Longer than any step may run. */
const KEPT_MS = 9 * 86_400_000;

/** The folder for this host's part in another host's work. It is no job here, so no list shows it and no sweep tends it. */
export class Guest extends Job {
  override path(ref: Ref = ''): string {
    return join(this.home, 'guests', this.id, ref);
  }

  /** Removes the folder once `work` is done or cancelled. After any other failure, the next attempt needs what is in it. */
  async during(signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (signal.aborted) this.remove();
      throw error;
    }
    this.remove();
  }

  remove(): void {
    rmSync(this.path(), { recursive: true, force: true });
  }
}

export const guestsIn = (home: string): Guest[] => namesIn(join(home, 'guests')).map((id) => new Guest(home, id));

/** Removes what is left of work that was never asked for again. */
export function pruneGuests(home: string): void {
  for (const guest of guestsIn(home)) {
    if (Date.now() - statSync(guest.path()).mtimeMs > KEPT_MS) guest.remove();
  }
}
