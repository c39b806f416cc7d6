import { basename } from 'node:path';
import { openDashboard, openEditor } from './doors.ts';
import { type Figure, median, type Rig, time, withRig } from './measure.ts';
import { workplace } from './workplace.ts';

/** Times a piece of work under this name. `limit` is the models' own time. */
type Clock = <Result>(name: string, work: () => Promise<Result>, limit?: number) => Promise<Result>;

interface Scene {
  rig: Rig;
  repo: string;
  question: string;
  clock: Clock;
}

const [ROUNDS, READS] = [3, 3];
const SEATS = ['a', 'b', 'c'];

async function throughCommands({ rig, repo, question, clock }: Scene): Promise<void> {
  const run = async (...args: string[]) => JSON.parse(await rig.pilot([...args, '--json'], repo));
  await clock('`debate`', () => run('debate', question, '--providers', SEATS.join(), '--rounds', '2'), 3);
  const { idea_id: id } = await clock('`run --stage all`', () => run('run', '--stage', 'all'), 2);
  await clock('`ideas approve --implement`', () => run('ideas', 'approve', id, '--implement'), 4);
  for (const verb of ['approve-merge', 'merge']) await clock(`\`ideas ${verb}\``, () => run('ideas', verb, id));
  await clock('`autopilot run`', () => run('autopilot', 'run', 'Add lines', '--model', 'a'), 4);
  await clock('`ideas propose`', () => run('ideas', 'propose', `After ${id}`));
  const reads = [
    'ideas list',
    'ideas context <id>',
    'provenance trace <id>',
    'why app.txt:3',
    'stats',
    'status',
    'jobs list',
    'usage',
  ];
  for (const line of reads) await clock(`\`${line}\``, () => rig.pilot(line.replace('<id>', id).split(' '), repo));
}

async function throughEditor({ rig, repo, question, clock }: Scene): Promise<void> {
  const editor = await openEditor(rig, repo);
  const call = (tool: string, input: object = {}) => editor.call(tool, { repo, ...input });
  const timed = (tool: string, input?: object) => clock(`MCP \`${tool}\``, () => call(tool, input));
  async function finish(tool: string, input: object): Promise<Record<string, string>> {
    const { job_id, run_id } = await call(tool, input);
    const status = await call('e3d_pilot_job_status', { ...(job_id ? { job_id } : { run_id }), wait_seconds: 50 });
    if (status.state === 'failed' || status.state === 'running') throw new Error(JSON.stringify(status));
    return status;
  }
  try {
    const debate = { question, providers: SEATS, mode: 'thorough' };
    const { debate_id } = await clock('MCP `e3d_debate`', () => editor.call('e3d_debate', debate), 3);
    await clock('MCP `e3d_debate_result`', () => editor.call('e3d_debate_result', { debate_id }));
    await clock('MCP `e3d_pilot_start`', () => finish('e3d_pilot_start', { stage: 'discover' }), 1);
    const { idea_id } = await timed('e3d_pilot_propose', { title: `After ${debate_id}`, rationale: 'It won.' });
    await timed('e3d_pilot_approve', { idea_id });
    const build = async (): Promise<unknown> => {
      await finish('e3d_pilot_implement', { idea_id });
      const { plan_token } = await call('e3d_pilot_code_plan', { idea_id });
      return finish('e3d_pilot_execute', { idea_id, plan_token });
    };
    await clock('MCP `e3d_pilot_implement`, `_code_plan` and `_execute`', build, 4);
    await clock('MCP `e3d_autopilot_start`', () => finish('e3d_autopilot_start', { goal: 'Add lines' }), 4);
    for (let read = 0; read < READS; read++) {
      await timed('e3d_ideas_list');
      for (const tool of ['e3d_ideas_context', 'e3d_provenance_trace']) await timed(tool, { idea_id });
      await timed('e3d_why', { target: 'app.txt:3' });
      await clock('MCP `e3d_usage`', () => editor.call('e3d_usage'));
    }
  } finally {
    await editor.close();
  }
}

async function throughDashboard({ rig, repo, question, clock }: Scene): Promise<void> {
  const id = await rig.pilot(['ideas', 'propose', `At ${Date.now()}`], repo);
  const { ask, watch, close } = await openDashboard(rig, repo);
  const page = `/ideas/${basename(repo)}/${id}`;
  const follow = async (path: string, body: object): Promise<void> => watch((await ask(path, body)).job_id);
  try {
    const debate = { question, providers: SEATS, rounds: 2, webSearch: 'off' };
    await clock('Dashboard: a debate', async () => watch(await ask('/debates', debate)), 3);
    const digest = (await ask(page)).idea.approval_digest;
    await clock('Dashboard: approve and implement', () => follow(`${page}/approve`, { digest, implement: true }), 4);
    const [{ head_sha: headSha, base_branch: base }] = (await ask(page)).parts.map(
      ({ pull }: { pull: object }) => pull,
    );
    const pages = {
      'the inbox': '/inbox',
      "an idea's page": page,
      'its diff': `${page}/diff/${headSha}`,
      'its provenance graph': `${page}/graph`,
      'the debates': '/debates',
      spend: '/spend?days=30',
      'model statistics': '/stats',
    };
    for (let read = 0; read < READS; read++)
      for (const [name, path] of Object.entries(pages)) await clock(`Dashboard: ${name}`, () => ask(path));
    await clock('Dashboard: approve the merge, and merge', async () => {
      await ask(`${page}/approve-merge`, { digest, headSha, base });
      await follow(`${page}/merge`, { digest, headSha, base });
    });
  } finally {
    close();
  }
}

async function atScale(rig: Rig, scale: number): Promise<Figure[]> {
  const times = new Map<string, { samples: number[]; limit?: number }>();
  const clock: Clock = async (name, work, limit) => {
    let result: unknown;
    const seconds = await time(async () => {
      result = await work();
    });
    times.set(name, { samples: [...(times.get(name)?.samples ?? []), seconds], limit });
    return result as never;
  };
  const scene = { rig, clock, ...(await workplace(rig, scale)) };
  for (let round = 0; round < ROUNDS; round++)
    for (const door of [throughCommands, throughEditor, throughDashboard]) await door(scene);
  return [...times].map(([name, { samples, limit }]) => ({ name, amount: median(samples), limit }));
}

/** Each feature through each interface that has it, at the usual size and at ten times that. */
export async function interfaces(rig: Rig): Promise<Figure[]> {
  const usual = await atScale(rig, 1);
  const large = await withRig((other) => atScale(other, 10));
  return usual.map((figure, at) => ({ ...figure, tenfold: large[at]?.amount }));
}
