import { say, verdict } from './script.ts';
import { write } from './world.ts';

/** A task that owns `<id>.txt`, and is done once that file exists. */
export const task = (id, dependencies = [], fields = {}) => ({
  id,
  title: `Do ${id}`,
  description: `Write ${id}.txt`,
  dependencies,
  filesToTouch: [`${id}.txt`],
  verificationCommand: `test -f ${id}.txt`,
  ...fields,
});

export const planReply = (...tasks) => say(`Here it is.\n\`\`\`json\n${JSON.stringify({ tasks })}\n\`\`\``);

export const WRITE = 'echo "$E3D_PILOT_TASK" >"$E3D_PILOT_TASK.txt"; echo "Wrote it."';

/** A snippet for each named task, and another for the rest. */
export const byTask = (snippets, otherwise = WRITE) =>
  `case $E3D_PILOT_TASK in\n${Object.entries(snippets)
    .map(([id, snippet]) => `${id})\n${snippet}\n;;\n`)
    .join('')}*)\n${otherwise}\n;;\nesac`;

export const APPROVE = verdict('approved');

/** A repository with no config, in which `a` codes and `b` reviews. */
export function autopilotRepo(world, { a = {}, b = {}, ...options } = {}) {
  world.provider('a', { execute: WRITE, scout: 'echo "All is in app.txt."', ...a });
  world.provider('b', b);
  const repo = world.repo({ config: null, ...options });
  const command = async (args, options?) => {
    const run = await repo.pilot(['autopilot', ...args, '--json'], options);
    return { ...run, result: run.stdout ? JSON.parse(run.stdout) : undefined };
  };
  const planFile = (tasks) => write(world.fresh('plan'), JSON.stringify({ tasks }));
  return {
    ...repo,
    command,
    planFile,
    run: (tasks, flags = [], options?) =>
      command(['run', '--plan', planFile(tasks), '--model', 'a', '--reviewer', 'b', ...flags], options),
    status: () => repo.json(['autopilot', 'status']),
    subjects: (revision = 'HEAD') => repo.git('log', '--reverse', '--format=%s', revision).split('\n').slice(1),
  };
}

export const statuses = ({ tasks }) => Object.fromEntries(tasks.map(({ id, status }) => [id, status]));
