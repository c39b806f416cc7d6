import type { GuardSettings } from '../guards.ts';
import { type Setback, WORKSPACE, type Workspace } from '../run.ts';
import { TASKS, type Task } from '../task-graph.ts';
import { fenced, paragraphs } from '../text.ts';
import type { Ask } from './ask.ts';

function rulesOf({ protectedPaths, maxFiles, maxLines }: GuardSettings): string {
  return `- These paths are protected and must not change: ${protectedPaths.join(', ')}
- The whole change may touch at most ${maxFiles} files and ${maxLines} lines.`;
}

/** What every model that works on the repository is told about it. */
export function groundRules({ guards, docs, verify }: Workspace): string {
  return [
    '# Rules of this repository\n',
    rulesOf(guards),
    ...(verify.length > 0 ? [`- The result must pass: ${verify.map((command) => `\`${command}\``).join(', ')}`] : []),
    ...(docs.length > 0 ? [`- Read its guidance first: ${docs.join(', ')}`] : []),
  ].join('\n');
}

export const code: Ask<{ task: string; setback?: Setback }, null> = {
  stage: 'execute',
  access: 'edit',
  prompt({ task: id, setback }, artifacts) {
    const task = artifacts.readJson<Task[]>(TASKS).find((task) => task.id === id) as Task;
    return paragraphs(
      'You are implementing one task in the git worktree that is your working folder. Nobody can answer questions.',
      groundRules(artifacts.readJson<Workspace>(WORKSPACE)),
      task.context && `# The plan that the task belongs to\n\n${fenced(artifacts.read(task.context), 'markdown')}`,
      `# Your task: ${task.title}\n\n${task.description.trim()}`,
      `Change only these files: ${task.files.join(', ')}`,
      task.verify.length > 0 && `These commands will check your work:\n\n${fenced(task.verify.join('\n'), 'sh')}`,
      setback && `# Why the last attempt failed\n\nIts changes are gone, and you start clean. ${setback.reason}`,
      setback?.detail && artifacts.read(setback.detail).trim(),
      'Do this task and no other; the tasks it depends on are already in. Leave your changes in the files and do not \
commit. Finish with a few lines on what you changed.',
    );
  },
  parse: () => ({ brief: null }),
};
