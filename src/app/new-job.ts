import { UserError } from '../core/errors.ts';
import { hostsSettings } from '../core/hosts/settings.ts';
import type { JobRecord } from '../core/job.ts';
import { redactor, secretsIn } from '../core/redact.ts';
import { jobEnvOf, SERVICE_TOKENS } from '../core/secrets.ts';
import { engineSettings, SETTING_GROUPS } from '../core/settings.ts';
import { Engine } from '../engine/engine.ts';
import { storeFolder } from '../hosts/open.ts';
import type { Job, JobAccess } from '../jobs/job.ts';
import { createJob, discardJob } from '../jobs/registry.ts';
import { jev } from '../providers/jev.ts';
import { readKey } from '../providers/keys.ts';
import { builtInProviders } from '../providers/registry.ts';
import { type Cap, capMessage, capsOf, exceeds, OverCap } from '../spend/caps.ts';
import type { Cost } from '../spend/estimate.ts';
import { dayTally } from '../spend/governor.ts';
import { together } from '../spend/pool.ts';
import { amountsOf } from '../spend/tally.ts';
import { homePath, openHome } from '../system/home.ts';
import { diskFull, hasRoom } from '../system/room.ts';
import type { Context } from './context.ts';
import { checkProfile } from './profile-check.ts';

function gatherAccess({ profile, env }: Context): JobAccess {
  const keys = [
    ...new Set([...[...builtInProviders(profile), jev].flatMap((provider) => provider.keys), ...SERVICE_TOKENS]),
  ];
  const files = [
    ...keys.map((name) => `${name}_FILE`),
    engineSettings.signingKeyFile.name,
    engineSettings.tlsKey.name,
    hostsSettings.secretFile.name,
  ];
  const inFiles = Object.fromEntries(
    [...keys, hostsSettings.secret.name].map((name) => [`${name}_KEY`, readKey(name, env)]),
  );
  return {
    profile: { ...profile, env: jobEnvOf(env) },
    secrets: [...new Set([...secretsIn(env), ...secretsIn(inFiles)])],
    keyVariables: [...keys, ...files],
    keyFiles: [...files.map((name) => env[name]), storeFolder(env)].flatMap((path) => path || []),
    engine: new Engine(env).name,
  };
}

const gathered = new WeakMap<Context, JobAccess>();

/** What a job takes over from its caller. Gathered once, since that reads key files. */
export function accessOf(context: Context): JobAccess {
  const access = gathered.get(context) ?? gatherAccess(context);
  gathered.set(context, access);
  return access;
}

/** Hides the caller's secrets in text that is about to be stored. */
export const redact = (context: Context, text: string): string => redactor(accessOf(context).secrets)(text);

/** The same for every string in a JSON value. */
export const redactAll = <Value>(context: Context, value: Value): Value =>
  JSON.parse(JSON.stringify(value), (_, part) => (typeof part === 'string' ? redact(context, part) : part));

/**
 * Finds bad settings, and caps that leave no room for the least that the job needs, before anything is spent.
 * `opening` is the calls without which there can be no result.
 */
export function checkCanStart(context: Context, leastCalls: number, opening: Cost[] = []): void {
  const { env } = context;
  const home = openHome(env);
  if (!hasRoom(home)) throw new UserError(`Nothing was started: ${diskFull(home)}`);
  for (const group of Object.values(SETTING_GROUPS)) {
    for (const setting of Object.values(group)) setting.read(env);
  }
  checkProfile(context);
  checkCaps(context, capsOf(env), leastCalls, opening);
}

export function checkCaps({ env, profile }: Context, caps: Cap[], leastCalls: number, opening: Cost[]): void {
  for (const cap of caps) {
    const used = cap.scope === 'day' ? together(dayTally(homePath(env)), profile.elsewhere?.used).settled[cap.unit] : 0;
    const reserved = opening.reduce((sum, cost) => sum + amountsOf(cost)[cap.unit], 0);
    const needed = Math.max(reserved, cap.unit === 'calls' ? leastCalls : 0);
    if (exceeds(used + needed, cap)) throw new OverCap(`Nothing was started: ${capMessage(cap, used, needed)}.`);
  }
}

/** A job that will run with the caller's PATH, settings and keys. */
export function newJob(context: Context, record: Omit<JobRecord, 'schema' | 'created_at'>): Job {
  const job = createJob(openHome(context.env), record, accessOf(context));
  try {
    context.onJob?.(job);
  } catch (error) {
    discardJob(job);
    throw error;
  }
  return job;
}
