import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import { operationsSettings } from '../core/operations/settings.ts';
import { Engine } from '../engine/engine.ts';
import { stopEngine } from '../engine/lifecycle.ts';
import { databaseFiles, deleteDatabase } from '../engine/server.ts';
import { liveJobs } from '../jobs/registry.ts';
import { footprintOf } from '../operations/footprint.ts';
import { type Holding, holdingsOf, MB, PARTS, type Part } from '../operations/holdings.ts';
import { unexportedIn } from '../operations/needs.ts';
import { emptyTrash } from '../system/trash.ts';
import type { Context } from './context.ts';
import { runningSession } from './engine.ts';

export interface GcOptions {
  dryRun?: boolean;
  keepDays?: string | number;
  /** Begin the embedded server's database afresh, whatever its size. */
  history?: boolean;
}

export interface GcReport {
  home: string;
  dry_run: boolean;
  /** `bytes` and `items` are from before anything was removed. */
  parts: { part: Part; items: number; bytes: number; removed_items: number; removed_bytes: number }[];
  removed: string[];
  kept: { part: Part; name: string; bytes: number; reason: string }[];
  /** Null when the engine is not running. */
  closed_workflows: number | null;
  errors: string[];
}

const bytesOf = (holdings: { bytes: number }[]): number => holdings.reduce((sum, { bytes }) => sum + bytes, 0);

/** Temporal forgets closed workflows by itself. This is for a database that outgrows its limit all the same. */
function historyOf(engine: Engine, forced: boolean): Holding[] {
  const files = databaseFiles(engine);
  if (!existsSync(files[0])) return [];
  const bytes = bytesOf(files.map(footprintOf));
  const holding = { part: 'history', path: files[0], bytes } as const;
  if (!forced && bytes <= operationsSettings.historyMb.read(engine.env) * MB) return [holding];
  if (liveJobs(engine.home).length > 0) return [{ ...holding, kept: 'a job is live' }];
  if (unexportedIn(engine.dir).length > 0) return [{ ...holding, kept: 'some of it is not exported yet' }];
  return [{ ...holding, remove: () => deleteDatabase(engine) }];
}

async function removeWhileStopped(context: Context, engine: Engine, { remove }: Holding): Promise<void> {
  const wasRunning = engine.worker !== undefined;
  await stopEngine(engine, remove);
  if (wasRunning) await context.keepEngineUp();
}

function daysToKeep({ env }: Context, { keepDays }: GcOptions): number {
  for (const setting of Object.values(operationsSettings)) setting.read(env);
  if (keepDays === undefined) return operationsSettings.keepDays.read(env);
  if (!/^\d+$/.test(String(keepDays))) throw new UserError('--keep-days must be a whole number, such as 30.');
  return Number(keepDays);
}

/** Undefined when the engine is not running. */
async function closeWorkflows(context: Context, dryRun: boolean): Promise<number | undefined> {
  const session = await runningSession(context);
  return session && (await import('../operations/waiting-ideas.ts')).closeSettledIdeas(session, dryRun);
}

/** Shows what the home folder holds, and removes what is past its limits and needed by nothing. It starts no engine. */
export async function collectGarbage(context: Context, options: GcOptions): Promise<GcReport> {
  const days = daysToKeep(context, options);
  const engine = new Engine(context.env);
  const { home } = engine;
  const dry_run = options.dryRun === true;
  const errors: string[] = [];
  const closed = await closeWorkflows(context, dry_run).catch(
    (error) => void errors.push(`Workflows of settled ideas were not closed: ${rootMessage(error)}`),
  );

  const holdings = [...(await holdingsOf(home, context.env, days)), ...historyOf(engine, options.history === true)];
  const removed: Holding[] = [];
  for (const holding of holdings.filter(({ remove }) => remove)) {
    try {
      if (!dry_run)
        await (holding.part === 'history' ? removeWhileStopped(context, engine, holding) : holding.remove?.());
      removed.push(holding);
    } catch (error) {
      // Another collection may have been quicker.
      if (existsSync(holding.path)) errors.push(`${holding.path} was not removed: ${rootMessage(error)}`);
    }
  }
  if (!dry_run) await emptyTrash(home);

  const parts = PARTS.map((part) => {
    const [all = [], gone = []] = [holdings, removed].map((list) => list.filter((holding) => holding.part === part));
    return { part, items: all.length, bytes: bytesOf(all), removed_items: gone.length, removed_bytes: bytesOf(gone) };
  });
  const kept = holdings.flatMap(({ part, path, bytes, kept: reason }) =>
    reason ? [{ part, name: basename(path), bytes, reason }] : [],
  );
  return {
    home,
    dry_run,
    parts,
    removed: removed.map(({ path }) => path),
    kept,
    closed_workflows: closed ?? null,
    errors,
  };
}
