import type { ImplementResult } from '../app/implementation.ts';
import type { JobOutcome } from '../core/job.ts';
import { count } from '../core/text.ts';
import { cost, fields, report, say, showEnding } from './output.ts';

function renderImplementation(result: ImplementResult): string {
  const { idea_id, branch, actual_start_sha, usage } = result;
  if (result.failure_output) say(result.failure_output);
  return fields({
    Idea: `${idea_id} ${branch ? 'is implemented' : 'was not implemented'}`,
    Branch: branch,
    Change:
      branch &&
      `${count(result.changed_file_count, 'file')}, ${count(result.changed_lines, 'line')}, ${count(result.commit_shas.length, 'commit')}`,
    Verified: branch && result.verification.map(({ command }) => command).join(', '),
    'Work kept': result.saved_refs?.join(' '),
    Models: `${count(usage.calls, 'call')}, cost ${cost(usage)}`,
    Files: result.run_dir,
    Next: branch ? `git diff ${actual_start_sha.slice(0, 12)} ${branch}` : `e3d-pilot ideas implement ${idea_id}`,
  });
}

export function showImplementation(id: string, outcome: JobOutcome, options: { json?: boolean }): void {
  if (outcome.result) report(options, outcome.result as ImplementResult, renderImplementation);
  showEnding(id, outcome);
}

/** How the pipeline's jobs are shown when they end. */
export const pipelineViews = { implement: showImplementation };
