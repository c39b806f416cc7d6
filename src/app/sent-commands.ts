import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../core/errors.ts';
import { type Presence, type Printed, type SentCommand, silenceOf, type Visit } from '../core/hosts/types.ts';
import { Engine } from '../engine/engine.ts';
import type { Session } from '../engine/session.ts';
import { gitIn } from '../git/git.ts';
import { hostWaitMs, openStore } from '../hosts/open.ts';
import {
  BEAT_MS,
  describeAbsence,
  destinationOf,
  findRepository,
  isUp,
  presenceKey,
  readHosts,
} from '../hosts/presence.ts';
import { commandKey, printedKey } from '../hosts/run-command.ts';
import { type Store, StoreError } from '../hosts/store.ts';
import { termsOf } from '../hosts/terms.ts';
import { randomHex } from '../system/digest.ts';
import { readUserText } from '../system/files.ts';
import type { Context } from './context.ts';
import { ownQueue } from './hosts.ts';
import { redactAll } from './new-job.ts';
import { actorFor } from './repository.ts';

/** A repository on another host. */
export interface Served {
  host: Presence;
  path: string;
}

/** The host that serves `repo`. Undefined when that is on this machine, or this machine works alone. */
export async function whoServes({ cwd, env }: Context, repo: string | undefined): Promise<Served | undefined> {
  const store = repo === undefined || existsSync(resolve(cwd, repo)) ? undefined : openStore(env);
  if (!store || repo === undefined) return undefined;
  const served = findRepository(await readHosts(store), repo);
  if (!served) {
    throw new UserError(
      `${repo} is not on this machine, and no worker serves it. See "e3d-pilot hosts", or start "e3d-pilot worker --repo" where it is.`,
    );
  }
  if (!isUp(served.host)) throw new UserError(`${served.path} cannot be reached: ${describeAbsence(served.host)}.`);
  return served;
}

/** A connection to the shared Temporal that starts no worker here. */
async function plainSession({ env }: Context, taskQueue: string, searchable = false): Promise<Session> {
  const { Session } = await import('../engine/session.ts');
  const engine = new Engine(env);
  const running = { address: engine.external as string, taskQueue, searchable };
  return new Session(engine, running, async () => running);
}

/** For a command that another host has sent. Its worker's supervisor restarts that, so the command must not start one of its own. */
export function asGuest(context: Context): Context {
  const engine = new Engine(context.env);
  const searchable = engine.readiness(engine.worker)?.searchable;
  let session: Promise<Session> | undefined;
  let seenAt = Date.now();
  return {
    ...context,
    async keepEngineUp() {
      if (engine.worker) seenAt = Date.now();
      if (Date.now() - seenAt > hostWaitMs(context.env) || !existsSync(engine.dir))
        throw new UserError('The worker on that host was stopped. Any job that this started goes on with the next.');
    },
    session: () => (session ??= plainSession(context, ownQueue(context), searchable)),
  };
}

export interface Sending extends Pick<SentCommand, 'verb' | 'options' | 'args'> {
  /** The options whose values name files to be read here. */
  fileOptions: string[];
  onPrinted(printed: Printed): void;
  /** Ends the command there, as Ctrl-C would. Its jobs go on. */
  signal: AbortSignal;
}

const POLL_MS = 100;
const CHECK_MS = 1000;

async function commandOf(context: Context, repo: string, { verb, options, args, fileOptions }: Sending) {
  const { cwd, env } = context;
  const files = fileOptions
    .filter((option) => typeof options[option] === 'string')
    .map((option) => [option, readUserText(resolve(cwd, options[option] as string))]);
  const actor = await actorFor(context, { git: gitIn(cwd, env) });
  const command: SentCommand = {
    verb,
    repo,
    options,
    args,
    files: Object.fromEntries(files),
    actor,
    terms: termsOf(env),
  };
  return redactAll(context, command);
}

/** Runs a command on the host that has its repository, with that host's keys, and returns its exit status. */
export async function sendCommand(context: Context, { host, path }: Served, sending: Sending): Promise<number> {
  const store = openStore(context.env) as Store;
  const { onPrinted, signal } = sending;
  const [id, destination] = [randomHex(32), destinationOf(host, context.env)];
  const workflowId = `command-${id}`;
  const [session] = await Promise.all([
    plainSession(context, host.queue),
    commandOf(context, path, sending).then((command) => store.put(commandKey(id), command)),
  ]);

  let heard = { at: Date.now(), seenAt: host.seenAt, checkedAt: Date.now(), isClosed: false };
  async function checkOnHost(): Promise<void> {
    const [state, now] = await Promise.all([
      session.workflowState(workflowId),
      store.get<Presence>(presenceKey(host.queue)),
    ]);
    const hasSpoken = now?.state === 'serving' && now.seenAt !== heard.seenAt;
    heard = {
      at: hasSpoken ? Date.now() : heard.at,
      seenAt: now?.seenAt ?? 0,
      checkedAt: Date.now(),
      isClosed: state !== 'running',
    };
  }

  try {
    const options = { workflowId, taskQueue: host.queue, args: [{ id, host: destination } satisfies Visit] };
    await session.call((client) =>
      client.workflow.start('sentCommand', { ...options, workflowIdConflictPolicy: 'USE_EXISTING' }),
    );
    for (let piece = 1; ; ) {
      signal.throwIfAborted();
      const wasClosed = heard.isClosed;
      let trouble: Error | undefined;
      const survive = (error: Error): undefined => {
        if (!(error instanceof StoreError)) throw error;
        trouble = error;
      };
      const printed = await store.get<Printed>(printedKey(id, piece)).catch(survive);
      if (printed) {
        onPrinted(printed);
        heard.at = Date.now();
        await store.discard(printedKey(id, piece++));
        if (printed.exitCode !== undefined) return printed.exitCode;
        continue;
      }
      if ((wasClosed && !trouble) || Date.now() - heard.at > destination.waitMs + BEAT_MS) {
        const cause = trouble?.message ?? `The command is given up: ${silenceOf(destination)}.`;
        throw new UserError(`${cause} If it had begun, it and its jobs go on: see "e3d-pilot jobs list".`);
      }
      if (Date.now() - heard.checkedAt > CHECK_MS) await checkOnHost().catch(survive);
      await sleep(POLL_MS);
    }
  } catch (error) {
    // Or an approval that was reported as failed could be carried out days later, when its host is back.
    await store.discard(commandKey(id));
    if (signal.aborted) await session.call((client) => client.workflow.getHandle(workflowId).cancel()).catch(() => {});
    throw error;
  }
}
