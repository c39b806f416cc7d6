import { existsSync } from 'node:fs';
import { FOCUSES } from '../core/discovery/types.ts';
import { UserError } from '../core/errors.ts';
import { BATCH_ACTIONS, type BatchInput, lastName, type Place } from '../core/fleet/batch.ts';
import { fleetSettings } from '../core/fleet/settings.ts';
import { JOB_INPUT } from '../core/job.ts';
import { oneLine } from '../core/text.ts';
import { validate } from '../core/validate.ts';
import { readFleet } from '../fleet/file.ts';
import { Job } from '../jobs/job.ts';
import { acceptJob, discardJob, isAccepted } from '../jobs/registry.ts';
import { isPaused } from '../ledger/layout.ts';
import { Ledger } from '../ledger/ledger.ts';
import { randomHex } from '../system/digest.ts';
import { homePath } from '../system/home.ts';
import type { Context } from './context.ts';
import { routePlaces } from './hosts.ts';
import { checkCanStart, newJob, redact } from './new-job.ts';
import { oneOf, repositoryFor } from './repository.ts';

export interface BatchOptions {
  action: string;
  /** One repository, in place of a fleet. */
  repo?: string;
  /** The fleet file. Default: `~/e3d-fleet.json`. */
  fleet?: string;
  parallel?: string | number;
  focus?: string;
  actor?: string;
  /** Asking again under the same id starts nothing more, and returns that job even if it has ended. */
  id?: string;
}

async function placesFor(
  context: Context,
  { action, repo, fleet }: BatchOptions,
): Promise<{ name: string; places: Place[] }> {
  if (repo !== undefined) {
    const { root } = await repositoryFor(context, { repo });
    return { name: root, places: [{ kind: 'repo', path: root }] };
  }
  const { file, root, repos } = readFleet(fleet, context.cwd, context.env);
  const own: Place = { kind: 'fleet', path: file };
  // A paused fleet's own turn is skipped, and says why.
  if (action === 'discover' || action === 'export' || isPaused(root, 'fleet')) return { name: file, places: [own] };
  const hasOwn = action !== 'run' && existsSync(new Ledger(root, 'fleet').file);
  return { name: file, places: [...(hasOwn ? [own] : []), ...repos.map((path): Place => ({ kind: 'repo', path }))] };
}

async function prepareBatch(context: Context, options: BatchOptions, job: Job): Promise<void> {
  const action = oneOf('action', options.action, BATCH_ACTIONS);
  const focus = options.focus === undefined ? undefined : oneOf('--focus', options.focus, FOCUSES);
  const { parallel: setting } = fleetSettings;
  const parallel = validate(setting.schema, options.parallel ?? setting.read(context.env), '--parallel');
  const actor = options.actor && oneLine(redact(context, options.actor), 200);
  const { name, places: listed } = await placesFor(context, options);
  const { places, routes } = await routePlaces(context, listed);
  // A spent cap stops only what would call a model.
  if (action !== 'sync' && action !== 'export') checkCanStart(context, 0);
  await context.session();
  if (isAccepted(job)) return;
  // Whatever an attempt that was cut short has left.
  discardJob(job);
  const label = `${action}: ${lastName(name)}`;
  newJob(context, {
    id: job.id,
    kind: 'batch',
    label,
    summary: label,
    [options.repo === undefined ? 'fleet' : 'repo']: name,
  });
  job.writeJson(JOB_INPUT, { job: job.id, action, focus, actor, places, routes, parallel } satisfies BatchInput);
  acceptJob(job);
}

/** Starts a job that does one action at every repository, and goes on after failures. It does not wait. */
export async function startBatch(context: Context, options: BatchOptions): Promise<{ job_id: string }> {
  const { id = `fleet-${randomHex(12)}` } = options;
  if (!/^[\w-]{1,150}$/.test(id)) throw new UserError(`A job's id has only letters, digits, "_" and "-".`);
  const job = new Job(homePath(context.env), id);
  if (!isAccepted(job)) await prepareBatch(context, options, job);
  if (!job.outcome()) await (await context.session()).startJob(job);
  return { job_id: id };
}
