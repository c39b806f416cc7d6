import type { Context } from '../../app/context.ts';
import { findJob } from '../../app/jobs.ts';
import { findJobElsewhere, outcomeElsewhere } from '../../app/jobs-elsewhere.ts';
import { type Served, sendCommand, whoServes } from '../../app/sent-commands.ts';
import { UserError } from '../../core/errors.ts';
import type { SentCommand } from '../../core/hosts/types.ts';
import { report, say } from '../output.ts';
import * as autopilot from './autopilot.ts';
import * as discovery from './discovery.ts';
import { INTERRUPTED, showShared } from './follow.ts';
import type { Handler } from './handler.ts';
import * as ideas from './ideas.ts';
import { attach, cancel } from './jobs.ts';
import { agreement, query, stats, trace, why } from './provenance.ts';
import * as records from './records.ts';
import { doctor } from './setup.ts';

type Options = { repo?: string; json?: boolean };

/** What a worker runs for other hosts. None of them writes to a path that its caller chooses. */
const REPOSITORY_VERBS: Record<string, unknown> = {
  ...{ ...ideas, ...discovery, ...records, ...autopilot },
  ...{ why, stats, trace, query, agreement, doctor },
};
const JOB_VERBS: Record<string, unknown> = { attach, cancel };

/** The options that name a file to read. Its text travels, so a sender can name none on the worker's disk. */
const FILE_OPTIONS = ['plan', 'candidateJson'];

async function send(context: Context, served: Served, verb: string, options: Options, args: string[]): Promise<void> {
  const interrupt = new AbortController();
  process.once('SIGINT', () => interrupt.abort());
  say(`on ${served.host.name}:${served.path}`);
  try {
    process.exitCode = await sendCommand(context, served, {
      ...{ verb, options, args, fileOptions: FILE_OPTIONS, signal: interrupt.signal },
      // It was made fit for a terminal where it was printed, and is signed.
      onPrinted({ stdout, stderr }) {
        process.stderr.write(stderr);
        process.stdout.write(stdout);
      },
    });
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    say(`Any job that it started goes on, on host ${served.host.name}. See "e3d-pilot jobs list".`);
    process.exitCode = INTERRUPTED;
  }
}

async function ranOnJob(context: Context, verb: string, options: Options, given: string): Promise<boolean> {
  const job = await findJobElsewhere(context, given);
  if (!job) return false;
  const { host, summary, served } = job;
  const { id, state } = summary;
  const isOpen = state === 'running' || (verb === 'cancel' && state === 'paused');
  if (served && isOpen) await send(context, served, verb, options, [id]);
  else if (verb === 'attach') showShared(summary, await outcomeElsewhere(context, job), options);
  else if (!isOpen) report(options, summary, () => `Job ${id} had already ended as ${state}.`);
  else throw new UserError(`Job ${id} is on host ${host}, where no worker takes commands for it. Cancel it there.`);
  return true;
}

/** Carries out a command whose repository or job is on another host. Returns false for any other. */
export async function ranElsewhere(context: Context, verb: string, options: Options, args: string[]): Promise<boolean> {
  if (Object.hasOwn(JOB_VERBS, verb)) return ranOnJob(context, verb, options, args[0] ?? '');
  // Some commands take a list of repositories, and all of those must be here.
  const served = typeof options.repo === 'string' ? await whoServes(context, options.repo) : undefined;
  if (!served) return false;
  if (!Object.hasOwn(REPOSITORY_VERBS, verb))
    throw new UserError(
      `${served.path} is on host ${served.host.name}, and this command is not sent to other hosts. Run it there.`,
    );
  await send(context, served, verb, options, args);
  return true;
}

/** The other end: carries out what was sent, on the repository that the worker has checked and on nothing else. */
export async function runHere(context: Context, { verb, repo, options, args, files }: SentCommand): Promise<void> {
  const handler = Object.entries({ ...REPOSITORY_VERBS, ...JOB_VERBS }).find(([name]) => name === verb)?.[1];
  if (!handler) throw new UserError(`That host's version has no command "${verb}". Upgrade it.`);
  if (Object.hasOwn(JOB_VERBS, verb) && findJob(context, args[0] ?? '').repo !== repo)
    throw new UserError(`Job ${args[0]} does not belong to ${repo}.`);
  const paths = Object.fromEntries(FILE_OPTIONS.map((option) => [option, files[option]]));
  await (handler as Handler<{ fleet: undefined }>)(context, { ...options, ...paths, repo, fleet: undefined }, args);
}
