import { rmSync } from 'node:fs';
import { parseReview } from '../core/asks/execute.ts';
import type { Setback } from '../core/run.ts';
import type { Env } from '../core/setting.ts';
import { pipelineSettings } from '../core/settings.ts';
import { fenced, plain, tail } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { processDir } from '../jobs/registry.ts';
import { commandEnvOf, sandboxOf } from '../jobs/workspace.ts';
import { confine } from '../system/sandbox.ts';
import { runSupervised } from '../system/supervised.ts';

export interface CommandResult {
  /** Redacted. */
  command: string;
  exit_status: number;
  /** Its end, redacted. */
  output: string;
  /** Why we ended it, if we did. */
  stopped?: string;
}

export interface Command {
  /** Unique in the job. */
  step: string;
  worktree: string;
  command: string;
  env?: Env;
  writable?: string[];
}

const OUTPUT_CHARS = 12_000;
/** What `timeout(1)` exits with. */
const STOPPED = 124;

export const commandTimeoutMs = (job: Job): number => pipelineSettings.commandTimeout.read(job.env) * 1000;

/** Runs a shell command in a worktree, once, inside the sandbox and without our keys. */
export async function runCommand(
  job: Job,
  { step, worktree, command, env: extra, writable }: Command,
  signal: AbortSignal,
): Promise<CommandResult> {
  const dir = processDir(job, step.replaceAll('/', '-'));
  const result = await job.once(step, async () => {
    const sandbox = sandboxOf(job, worktree);
    const env = { ...commandEnvOf(job), ...extra };
    const timeoutMs = commandTimeoutMs(job);
    // Not a login shell: a profile would replace the PATH that the job was started with.
    const argv = confine(sandbox, ['bash', '-c', command], { env, edit: true, writable });
    const launch = { dir, argv, cwd: sandbox.worktree, env, timeoutMs, signal, mergeOutput: true };
    let finished = await runSupervised(launch);
    if (finished.end === 'lost') {
      rmSync(dir, { recursive: true });
      finished = await runSupervised(launch);
    }
    const { end, reason, exitCode, stdout } = finished;
    const stop =
      end === 'timeout'
        ? `it ran past E3D_PILOT_COMMAND_TIMEOUT (${timeoutMs / 1000} s)`
        : (reason ?? 'its process vanished');
    const output = tail(plain(job.redact(tail(stdout, OUTPUT_CHARS * 4))).trim(), OUTPUT_CHARS);
    const shown = { command: job.redact(command), output };
    return end === 'exited'
      ? { ...shown, exit_status: exitCode ?? 1 }
      : { ...shown, exit_status: STOPPED, stopped: stop };
  });
  rmSync(dir, { recursive: true, force: true });
  return result;
}

export function describeCommand({ command, exit_status, output }: CommandResult): string {
  return `${fenced(`$ ${command}\n${output}`)}\nExit status: ${exit_status}`;
}

/** Without the output, which may hold a secret that we cannot know: this line enters the ledger and workflow history. */
function failureLine(name: string, { exit_status, stopped }: CommandResult): string {
  return stopped ? `${name} was stopped: ${stopped}` : `${name} exited with status ${exit_status}`;
}

/** A failed command as a setback, with its output stored for the next coder and for the user. */
export function setbackOf(job: Job, step: string, name: string, result: CommandResult): Setback {
  return { reason: failureLine(name, result), detail: job.write(`reports/${step}.log`, result.output) };
}

/** What lies behind a setback: a reviewer's reason, or the end of a command's output. */
export function detailOf(job: Job, setback: Setback | undefined): string | undefined {
  if (!setback?.detail) return undefined;
  const text = job.read(setback.detail);
  return setback.detail.endsWith('.log') ? tail(text, 1500) || undefined : parseReview(text).reason;
}
