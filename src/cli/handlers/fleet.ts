import { type BatchOptions, startBatch } from '../../app/batch.ts';
import { type FollowOptions, follow } from './follow.ts';
import type { Handler } from './handler.ts';

type Batch = Handler<Omit<BatchOptions, 'action'> & FollowOptions>;

const batchOf =
  (action: string): Batch =>
  async (context, options, [fleet]) =>
    follow(context, (await startBatch(context, { ...options, action, fleet })).job_id, options);

export const fleetRun = batchOf('run');
export const fleetImplementAll = batchOf('implement-approved');
export const fleetSyncAll = batchOf('sync');
