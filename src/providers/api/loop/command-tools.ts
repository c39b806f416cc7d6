import { readdirSync, realpathSync } from 'node:fs';
import { relative } from 'node:path';
import * as z from 'zod';
import { pipelineSettings } from '../../../core/settings.ts';
import { plain } from '../../../core/text.ts';
import { confine } from '../../../system/sandbox.ts';
import { runSupervised } from '../../../system/supervised.ts';
import { insideWorktree } from './paths.ts';
import { clip, defineTool, RESULT_CHARS, type ToolUse } from './tool.ts';

const DEFAULT_SECONDS = 300;

/** Runs a program in the sandbox. After a crash it is adopted or its result is read; it never starts again. */
async function run({ call, sandbox, dir, signal }: ToolUse, argv: string[], edit: boolean, seconds = DEFAULT_SECONDS) {
  const env = call.commandEnv;
  const timeoutMs = Math.min(seconds, pipelineSettings.commandTimeout.read(call.env)) * 1000;
  const { end, reason, exitCode, stdout } = await runSupervised({
    argv: confine(sandbox, argv, { env, edit }),
    cwd: sandbox.worktree,
    mergeOutput: true,
    dir,
    env,
    timeoutMs,
    signal,
  });
  // Far more is kept than the model will see, so that a secret which is cut in two here falls in what is left out later.
  const output = plain(clip(stdout, RESULT_CHARS * 4)).trimEnd();
  if (end === 'exited') return { output, exitCode };
  const why = end === 'timeout' ? `it ran for ${timeoutMs / 1000} s` : (reason ?? 'its process vanished');
  throw new Error(`the command was stopped because ${why}. Its output:\n${output}`);
}

/** A pattern that takes for ever must not run in the worker, so git does the matching. */
async function askGit(use: ToolUse, args: string[]): Promise<string> {
  const argv = ['git', '-c', 'core.fsmonitor=false', '-c', 'core.quotePath=false', ...args];
  return (await run(use, argv, false)).output || 'Nothing matches.';
}

function pathspec({ sandbox: { worktree } }: ToolUse, path = '.', glob?: string): string {
  if (glob?.split('/').includes('..')) throw new Error(`${glob} is outside the worktree`);
  const folder = relative(realpathSync(worktree), insideWorktree(worktree, path));
  return glob ? `:(glob)${folder && `${folder}/`}**/${glob}` : `:(literal)${folder || '.'}`;
}

const path = z.string().optional().describe('Relative to the root of the repository. Default: the root.');
const glob = z.string().optional().describe('A pattern for file names at any depth, such as *.ts.');

export const list = defineTool(
  'Lists a folder. With a glob, lists the matching files in and below it that git does not ignore.',
  { path, glob },
  ({ path = '.', glob }, use) => {
    if (glob) return askGit(use, ['ls-files', '-co', '--exclude-standard', '--', pathspec(use, path, glob)]);
    return readdirSync(insideWorktree(use.sandbox.worktree, path), { withFileTypes: true })
      .filter(({ name }) => name !== '.git')
      .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
      .join('\n');
  },
);

export const search = defineTool(
  'Finds the lines that match a regular expression, in the files that git does not ignore.',
  {
    pattern: z.string().describe('A POSIX extended regular expression.'),
    path,
    glob,
    ignore_case: z.boolean().optional(),
  },
  ({ pattern, path, glob, ignore_case }, use) =>
    // With the index, git would read a tracked file through a folder that has since become a link.
    askGit(use, [
      ...['grep', '--no-index', '--exclude-standard', '--no-color', ignore_case ? '-InEi' : '-InE'],
      ...['-e', pattern, '--', pathspec(use, path, glob)],
    ]),
);

export const shell = defineTool(
  'Runs a bash command at the root of the repository, with no input. Whatever it leaves running is ended.',
  {
    command: z.string().max(100_000),
    timeout_seconds: z.number().min(1).optional().describe(`Default: ${DEFAULT_SECONDS}.`),
  },
  async ({ command, timeout_seconds }, use) => {
    const { output, exitCode } = await run(use, ['bash', '-c', command], true, timeout_seconds);
    return `${output}\nExit status: ${exitCode}`.trimStart();
  },
);
