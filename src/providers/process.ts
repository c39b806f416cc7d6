import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { CallError } from '../core/errors.ts';
import { callSettings } from '../core/settings.ts';
import { plain, tail } from '../core/text.ts';
import { type Finished, type Launch, runSupervised } from '../system/supervised.ts';
import type { ProviderCall } from './provider.ts';

/** The worktree, or for a text-only call an empty folder, so that nothing on disk can reach the model. */
function workingFolder({ sandbox, dir }: ProviderCall): string {
  if (sandbox) return sandbox.worktree;
  const empty = join(dir, 'empty');
  mkdirSync(empty, { recursive: true });
  return empty;
}

/** The end of a program's standard error. It is redacted whole, since the end of a secret would not be recognised. */
export const lastWords = ({ redact }: ProviderCall, stderr: string): string => tail(redact(plain(stderr)).trim(), 2000);

/** Runs a provider's program with the prompt on its standard input, and returns only if it exited by itself. */
export async function runProvider(
  call: ProviderCall,
  launch: Pick<Launch, 'argv' | 'env' | 'watch' | 'input'>,
): Promise<Finished> {
  const { dir, prompt, timeoutMs, signal } = call;
  const silenceMs = (callSettings.silence.read(call.env) ?? 0) * 1000;
  const finished = await runSupervised({
    dir,
    cwd: workingFolder(call),
    input: prompt,
    timeoutMs,
    silenceMs,
    signal,
    ...launch,
  });
  if (finished.end === 'timeout') throw new CallError('timeout', `timed out after ${timeoutMs / 1000} s`);
  if (finished.end === 'stopped') throw new CallError('breaker', `stopped because ${finished.reason}`);
  if (finished.end === 'lost' || finished.exitCode === 137 || finished.exitCode === 143) {
    throw new CallError('transient', 'its process was killed before it answered');
  }
  return finished;
}
