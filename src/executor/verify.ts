import { listPaths } from '../core/guards.ts';
import type { Verification } from '../core/run.ts';
import { oneLine, paragraphs } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { type CommandResult, describeCommand, runCommand, setbackOf } from './commands.ts';
import { checkOut, setUp, worktreeOf } from './worktrees.ts';

export interface Check {
  step: string;
  worktree: string;
  commit: string;
  commands: string[];
  /** The stage and label under which progress is shown. */
  heading: string;
  label: string;
}

export const checkoutStep = (step: string): string => `${step}-checkout`;

/** Runs the commands, in order and until one fails, on exactly the files of `commit`. */
export function verifyCommit(
  job: Job,
  { step, worktree, commit, commands, heading, label }: Check,
  signal: AbortSignal,
): Promise<Verification> {
  return job.once(step, async () => {
    const results: CommandResult[] = [];
    const progress = { key: step, heading, text: label };
    const notes: string[] = [];
    let setback: Verification['setback'];
    if (commands.length > 0) {
      job.report({ ...progress, type: 'started' });
      // Once only: after a crash, a command that is being adopted must not have its files reset under it.
      await job.once(checkoutStep(step), () => checkOut(job, worktree, commit));
      setback = (await setUp(job, worktree, step, signal)) ?? undefined;
      for (const [index, command] of commands.entries()) {
        if (setback) break;
        const result = await runCommand(job, { step: `${step}-${index}`, worktree, command }, signal);
        results.push(result);
        if (result.exit_status !== 0) setback = setbackOf(job, step, `"${oneLine(result.command, 120)}"`, result);
      }
      if (!setback) notes.push(...(await undoSideEffects(job, worktree, commit)));
      job.report({ ...progress, type: setback ? 'failed' : 'ended', detail: setback?.reason });
    }
    return {
      report: job.write(`reports/${step}.md`, paragraphs(...results.map(describeCommand), ...notes)),
      results: job.writeJson(
        `reports/${step}.json`,
        results.map(({ command, exit_status }) => ({ command, exit_status })),
      ),
      setback,
    };
  });
}

/** What the commands rewrote is not published, so reviewers must not read it, and should know that it happened. */
async function undoSideEffects(job: Job, name: string, commit: string): Promise<string[]> {
  const rewritten = await worktreeOf(job, name).restore();
  return rewritten.length > 0
    ? [`The commands rewrote ${listPaths(rewritten)}. That is not part of ${commit.slice(0, 12)}.`]
    : [];
}
