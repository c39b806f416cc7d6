import { rmSync } from 'node:fs';
import type { Env } from '../core/setting.ts';
import { pipelineSettings } from '../core/settings.ts';
import { fenced, oneLine, plain, tail } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { processDir } from '../jobs/registry.ts';
import { commandEnvOf, sandboxOf } from '../jobs/workspace.ts';
import { confine } from '../system/sandbox.ts';
import { runSupervised } from '../system/supervised.ts';

export interface CommandResult {
  command: string;
  exit_status: number;
  /** Its end, redacted. */
  output: string;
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
    return end === 'exited'
      ? { command, exit_status: exitCode ?? 1, output }
      : { command, exit_status: STOPPED, output: `${output}\nStopped: ${stop}.`.trim() };
  });
  rmSync(dir, { recursive: true, force: true });
  return result;
}

export function describeCommand({ command, exit_status, output }: CommandResult): string {
  return `${fenced(`$ ${command}\n${output}`)}\nExit status: ${exit_status}`;
}

export function failureLine(name: string, { exit_status, output }: CommandResult): string {
  return `${name} exited with status ${exit_status}${output && `: ${oneLine(tail(output, 200))}`}`;
}
