import { existsSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { rootMessage, UserError } from '../core/errors.ts';
import { engineSettings } from '../core/settings.ts';
import { oneLine, timestamp } from '../core/text.ts';
import { basicsOf } from '../engine/daemon.ts';
import { Engine } from '../engine/engine.ts';
import { ensureEngine, STOPPED, stopEngine, workerVariables } from '../engine/lifecycle.ts';
import { temporalTool } from '../engine/temporal-tool.ts';
import {
  type Installation,
  installationFile,
  installationOf,
  MANAGERS,
  type ManagerName,
  type Service,
  serviceFor,
} from '../operations/service.ts';
import { readUserJson, writeWhole } from '../system/files.ts';
import { openHome } from '../system/home.ts';
import { builtFile } from '../system/installation.ts';
import { loadProfile } from '../system/profile.ts';
import { findProgram, obtainTool, runBriefly } from '../system/programs.ts';
import type { Context } from './context.ts';
import { hasWork } from './engine.ts';
import { oneOf } from './repository.ts';

export interface ServiceReport {
  installed: boolean;
  manager: ManagerName | null;
  file: string | null;
}

const WATCH_MS = 2000;
const RETRY_MS = 30_000;
/** Stopping the service waits for the worker's paid calls. */
const MANAGER_MS = 180_000;

/** Returns what went wrong, if anything did. */
async function tell({ env }: Context, { program }: Service, steps: string[][]): Promise<string | undefined> {
  for (const args of steps) {
    const { failed, stderr, shortMessage } = await runBriefly([program, ...args], env, { timeout: MANAGER_MS });
    if (failed) return `"${program} ${args.join(' ')}" failed: ${oneLine(stderr || shortMessage || '')}`;
  }
  return undefined;
}

async function takeDown(context: Context, engine: Engine, { manager, file }: Installation): Promise<void> {
  const service = serviceFor(engine, manager);
  await tell(context, service, service.stop);
  for (const path of [file, installationFile(engine)]) rmSync(path, { force: true });
}

/** Has the user's service manager run `engine watch`. Installing again takes the present paths and settings. */
export async function installService(context: Context, options: { manager?: string }): Promise<ServiceReport> {
  const manager = oneOf(
    '--manager',
    options.manager ?? (process.platform === 'darwin' ? 'launchd' : 'systemd'),
    MANAGERS,
  );
  for (const setting of Object.values(engineSettings)) setting.read(context.env);
  openHome(context.env);
  const engine = new Engine(context.env);
  const service = serviceFor(engine, manager);
  const otherwise = 'Without a service manager, run "e3d-pilot engine start" from cron every few minutes.';
  if (!findProgram(service.program, context.env))
    throw new UserError(`${service.program} is not on PATH. ${otherwise}`);
  // A download is better done now, where its failure is seen.
  if (!engine.external) await obtainTool(temporalTool, context.env, context.say);

  const record = installationFile(engine);
  const command = [process.execPath, builtFile('e3d-pilot.cjs'), 'engine', 'watch', '--settings', record];
  const env = { ...basicsOf(engine.env), ...workerVariables(engine) };
  const installation: Installation = { manager, file: service.file, command, env };
  const text = await service.text(command);
  const old = installationOf(engine);
  if (old) await takeDown(context, engine, old);
  writeWhole(record, JSON.stringify(installation), { mode: 0o600 });
  writeWhole(service.file, text, { mode: 0o644 });
  const problem = await tell(context, service, service.start);
  if (problem) {
    await takeDown(context, engine, installation);
    throw new UserError(`Nothing is installed, since ${problem.replace(/\.$/, '')}. ${otherwise}`);
  }
  if (manager === 'systemd')
    context.say('It runs while you are logged in. To have it run from boot and after logout: loginctl enable-linger');
  return { installed: true, manager, file: service.file };
}

/** Jobs and schedules go on until the next reboot. */
export async function uninstallService(context: Context): Promise<ServiceReport> {
  const engine = new Engine(context.env);
  const installation = installationOf(engine);
  const wasRunning = engine.worker !== undefined;
  if (installation) await takeDown(context, engine, installation);
  if (wasRunning && hasWork(engine)) await context.keepEngineUp();
  return { installed: false, manager: installation?.manager ?? null, file: installation?.file ?? null };
}

/** Keeps the engine up while it has a job or a schedule, unless a person has stopped it, and stops it at the end. */
export async function watchEngine(context: Context, settings: string | undefined, ended: AbortSignal): Promise<void> {
  const { env: shell } = settings === undefined ? context : (readUserJson(settings) as Partial<Installation>);
  if (!shell) throw new UserError(`${settings} is not from "e3d-pilot engine install". Run that again.`);
  const engineNow = (): Engine => new Engine(loadProfile(shell, context.cwd).env);
  let engine = engineNow();
  let lastProblem: string | undefined;
  rmSync(engine.file(STOPPED), { force: true });
  while (!ended.aborted) {
    let problem: string | undefined;
    try {
      engine = engineNow();
      if (hasWork(engine) && !existsSync(engine.file(STOPPED))) await ensureEngine(engine, context.say);
    } catch (error) {
      problem = rootMessage(error);
      if (problem !== lastProblem) context.say(`${timestamp()} ${problem}`);
    }
    lastProblem = problem;
    await sleep(problem ? RETRY_MS : WATCH_MS, undefined, { signal: ended }).catch(() => {});
  }
  await stopEngine(engine);
}
