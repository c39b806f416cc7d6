import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../core/errors.ts';
import { type Spent, spentOn } from '../core/fleet/batch.ts';
import type { JobKind } from '../core/job.ts';
import { groundFlights } from '../jobs/flights.ts';
import { Job } from '../jobs/job.ts';
import { isAccepted } from '../jobs/registry.ts';
import { jobTally } from '../spend/governor.ts';
import { totalsOf } from '../spend/report.ts';
import { namesIn } from '../system/files.ts';

/**
 * The jobs that one part of another job has made. Each is noted before it can start, so a step that is tried again
 * finds what it has paid for.
 */
export class Offspring {
  /** The name under which this part's steps are in flight. */
  readonly key: string;
  readonly #folder: string;

  constructor(
    private readonly parent: Job,
    part: string | number,
  ) {
    this.key = `${parent.id} ${part}`;
    this.#folder = `offspring/${part}`;
  }

  get isStopped(): boolean {
    return this.parent.has(`${this.#folder}.stopped`);
  }

  note(job: Job): void {
    if (this.isStopped) throw new UserError(`job ${this.parent.id} has been stopped`);
    this.parent.write(`${this.#folder}/${job.id}`, '', true);
  }

  /** Lets jobs be made again, for a parent that has been taken up again. */
  reopen(): void {
    rmSync(this.parent.path(`${this.#folder}.stopped`), { force: true });
  }

  /** Those that were started, oldest first. */
  jobs(...kinds: JobKind[]): Job[] {
    return namesIn(this.parent.path(this.#folder))
      .map((id) => new Job(this.parent.home, id))
      .filter((job) => isAccepted(job) && (kinds.length === 0 || kinds.includes(job.record.kind)))
      .sort((one, other) => one.record.created_at.localeCompare(other.record.created_at));
  }

  spent(): Spent {
    return spentOn(
      this.jobs().map((job) =>
        job.record.kind === 'fleetImplement' ? memberJobs(job).spent() : totalsOf(jobTally(job).rows.values()),
      ),
    );
  }

  /** Lets no more be made, cancels those that run, and waits until they and the steps that make them have ended. */
  async stop(cancel: (job: Job) => Promise<void>): Promise<void> {
    this.parent.write(`${this.#folder}.stopped`, '');
    let grounded = false;
    void groundFlights(this.key).then(() => (grounded = true));
    for (const told = new Set<string>(); ; await sleep(50)) {
      const live = this.jobs().filter((job) => !job.outcome());
      if (grounded && live.length === 0) return;
      await Promise.all(live.filter(({ id }) => !told.has(id) && told.add(id)).map(cancel));
    }
  }
}

/** The members' jobs that the job of a fleet's idea has started or joined. */
export const memberJobs = (job: Job): Offspring => new Offspring(job, 'targets');
