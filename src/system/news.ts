import { EventEmitter } from 'node:events';
import type { Ending } from '../core/job.ts';
import type { Job } from '../jobs/job.ts';
import type { UsageRow } from '../spend/tally.ts';

/** What happens in this process, for its logs, its metrics and other hosts. A listener must not throw. */
export const news = new EventEmitter<{
  usage: [row: UsageRow];
  /** Just before the outcome is written. */
  ending: [job: Job, ending: Ending];
  /** A call or a command that another host has sent. */
  guest: [kind: 'call' | 'command', about: string];
}>();
