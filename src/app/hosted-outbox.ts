import { existsSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import { RULING, type Ruling } from '../core/hosted/order.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import type { Env } from '../core/setting.ts';
import { Billing } from '../hosted/meter/billing.ts';
import type { OrderFile } from '../hosted/meter/order-file.ts';
import { outboxOf } from '../hosted/meter/store.ts';
import type { JobAccess } from '../jobs/job.ts';
import { readJsonIfPresent, writeWhole } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import { waitUntil } from '../system/liveness.ts';
import type { Context } from './context.ts';
import { requireOwnEngine } from './jobs.ts';

const RULING_MS = 60_000;

/** An order keeps the settings that it was placed with, and may outlive the service's token. */
export function renewAccess({ job }: OrderFile, billing: Billing, applies = (_: Env): boolean => true): void {
  const access = readJsonIfPresent<JobAccess>(job.accessFile);
  if (!access || !applies(access.profile.env)) return;
  const renewed = JSON.stringify({
    ...access,
    profile: { ...access.profile, env: { ...access.profile.env, ...billing.variables } },
  });
  if (renewed !== JSON.stringify(access) && existsSync(job.accessFile))
    writeWhole(job.accessFile, renewed, { mode: 0o600, flush: true });
}

function entryOf({ file, call, dead, since, attempts }: ReturnType<typeof outboxOf>[number]) {
  const age_sec = Math.round((Date.now() - since) / 1000);
  return { record_id: file.job.id, call, state: dead ? 'dead' : 'pending', age_sec, attempts };
}

/** Needs no engine. */
export function outboxStatus({ env }: Context) {
  const records = outboxOf(homePath(env)).map(entryOf);
  const dead = records.filter(({ state }) => state === 'dead').length;
  return { pending: records.length - dead, dead, records };
}

/** Writes every undelivered settlement to a new file, and returns how many there are. */
export function exportOutbox({ env, cwd }: Context, path: string): number {
  const records = outboxOf(homePath(env)).map((record) => {
    const { body: payload, usage } = record.file.get('settlement').owed ?? {};
    return { ...entryOf(record), reason: record.reason, principal: record.file.order.account, payload, usage };
  });
  try {
    writeFileSync(resolve(cwd, path), `${JSON.stringify({ records }, null, 2)}\n`, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    throw new UserError(`Cannot write ${path} (${rootMessage(error)}). Name a new file in a folder that exists.`);
  }
  return records.length;
}

/** Tells a dead record's workflow what to do, and returns what became of the record. */
export async function ruleOnDead(context: Context, id: string, action: Ruling['action']) {
  const record = outboxOf(homePath(context.env)).find(({ file }) => file.job.id === id);
  if (!record?.dead)
    throw new UserError(`There is no dead record "${id}". Give a whole id from e3d-mcp --outbox-status.`);
  const { file, attempts } = record;
  requireOwnEngine(context, file.job);
  const billing = new Billing(context.env);
  if (hostedSettings.url.read(context.env) && billing.token) renewAccess(file, billing);
  await (await context.session()).signalJob(file.job, RULING, { action } satisfies Ruling);
  await waitUntil(() => file.has('receipt') || file.get('delivery').attempts > attempts, RULING_MS);
  const { dead, reason } = file.get('delivery');
  const state = file.find('receipt')?.status ?? (dead ? 'dead' : 'pending');
  return { record_id: id, state, reason: file.has('receipt') ? null : reason };
}
