/** What a commit's message says about where it came from. */
export interface Trailers {
  idea?: string;
  runs: string[];
  tasks: { run: string; task: string }[];
  /** Whether it is the message of one task's commit, and quotes no others. */
  ofOneTask: boolean;
}

/** A squash may quote the messages of the commits that it holds, indented or not, so every line counts. */
export function trailersIn(message: string): Trailers {
  const found: Trailers = { runs: [], tasks: [], ofOneTask: false };
  let run: string | undefined;
  for (const [, name, value = ''] of message.matchAll(/^[ \t]{0,8}E3d-(Idea|Run|Task): (\S+)[ \t\r]*$/gm)) {
    if (name === 'Idea' && /^idea-[0-9a-f]{12}$/.test(value)) found.idea = value;
    if (name === 'Task' && run) found.tasks.push({ run, task: value });
    if (name !== 'Run') continue;
    run = value;
    if (!found.runs.includes(run)) found.runs.push(run);
  }
  const isOwn = message.match(/E3d-Run: /g)?.length === 1 && /^E3d-Task: /m.test(message);
  return { ...found, ofOneTask: isOwn && found.tasks.length === 1 };
}
