import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { makeRepository, PILOT } from '../scripts/scratch.ts';
import { candidateSchema } from '../src/core/ideas/candidate.ts';
import type { LedgerEvent } from '../src/core/ideas/types.ts';
import { chained } from '../src/ledger/chain.ts';
import { ideaIdOf, newEvent } from '../src/ledger/identity.ts';
import { canonical, sha256 } from '../src/system/digest.ts';
import { writeWhole } from '../src/system/files.ts';
import { type Figure, type Rig, sample, time } from './measure.ts';

const IDEAS = 10_000;
const AMONG = 'among 10,000 ideas and 100,000 events';
/** So many are left undecided, to be approved. */
const OPEN = 5;

type Fields = Pick<LedgerEvent, 'event'> & Partial<LedgerEvent>;

const finding: Fields = { event: 'note_appended', kind: 'finding', text: 'The API allows 50 requests a minute.' };

/** The nine events that follow the proposal of an idea that was merged. */
function life(repo: string, run_id: string, head_sha: string, merge_sha: string): Fields[] {
  const pull = { repo, publish_backend: 'local', branch: `e3d-pilot/${run_id}`, base_branch: 'main', head_sha };
  const run = { ...pull, run_id, commit_shas: [head_sha], final_pr_head_sha: head_sha, changed_files: ['app.txt'] };
  const merged = { ...pull, merge_sha };
  return [
    { event: 'implementation_approved', approval_digest: sha256(run_id) },
    { event: 'implementation_started', run_id },
    finding,
    { event: 'implementation_completed', outcome: { type: 'implementation', targets: [run] } },
    { event: 'forge_sync', observations: [{ ...pull, pr_state: 'open' }] },
    finding,
    { event: 'merge_approved', head_sha, targets: [pull] },
    { event: 'merge_completed', outcome: { type: 'merge', targets: [merged] } },
    { event: 'outcome_recorded', outcome: { type: 'metrics', metrics: [{ key: 'kept', value: true }] } },
  ];
}

/** The first idea's commits are real: a squash with no trailers, which only the ledger ties to its branch. */
export async function largeLedger(
  rig: Rig,
  { ideas = IDEAS, open = OPEN, files = {} } = {},
): Promise<{ repo: string; ids: string[] }> {
  const repo = makeRepository(rig, join(rig.dir, 'ledger'), { 'app.txt': 'one\n', ...files });
  const git = async (...args: string[]): Promise<string> =>
    (await execa('git', args, { cwd: repo, env: rig.env, extendEnv: false })).stdout;
  writeFileSync(join(repo, 'app.txt'), 'one\ntwo\n');
  await git('commit', '--all', '--message', 'Add a line\n\nE3d-Run: run-0\nE3d-Task: phase-1');
  const head = await git('rev-parse', 'HEAD');
  await git('commit', '--amend', '--message', 'Squashed');
  const real = [head, await git('rev-parse', 'HEAD')];

  const ids = Array.from({ length: ideas }, (_, index) => ideaIdOf(repo, 'run', `candidate-${index}`));
  const lines = ids.flatMap((idea_id, index) => {
    const [tip = '', merge = ''] = index === 0 ? real : ['h', 'm'].map((salt) => sha256(salt + idea_id).slice(0, 40));
    const candidate = candidateSchema.parse({ title: `Idea number ${index}`, summary: 'Words. '.repeat(40) });
    const later: Fields[] = index < ideas - open ? life(repo, `run-${index}`, tip, merge) : Array(9).fill(finding);
    const events: LedgerEvent[] = [];
    for (const fields of [{ event: 'idea_proposed', candidate } as const, ...later])
      events.push(chained(newEvent({ idea_id, actor: 'you@example.com', ...fields }), events));
    return events.map(canonical);
  });
  writeWhole(join(repo, '.e3d-pilot/events.jsonl'), `${lines.join('\n')}\n`);
  return { repo, ids };
}

export async function ledger(rig: Rig): Promise<Figure[]> {
  const { repo, ids } = await largeLedger(rig);
  const [first = ''] = ids;
  const timed = (runs: number, ...args: string[]): Promise<number> =>
    sample(runs, () => time(() => rig.pilot(['ideas', ...args], repo)));
  const figures: Figure[] = [
    { name: '`ideas rebuild` with no derived files', amount: await timed(1, 'rebuild'), target: 6 },
    { name: '`ideas rebuild`', amount: await timed(3, 'rebuild'), target: 6 },
    { name: '`ideas verify`', amount: await timed(1, 'verify') },
    { name: '`ideas list`', amount: await timed(5, 'list'), target: 0.6 },
    { name: '`ideas list --json`', amount: await timed(3, 'list', '--json') },
    { name: '`ideas show`', amount: await timed(5, 'show', first), target: 0.6 },
    { name: '`ideas note`', amount: await timed(5, 'note', first, 'More') },
  ];
  await rig.pilot(['engine', 'start']);
  const seconds = await sample(OPEN, () => timed(1, 'approve', ids.pop() as string));
  figures.push({ name: '`ideas approve`', amount: seconds, target: 0.6 });
  return figures.map((figure) => ({ ...figure, name: `${figure.name} ${AMONG}` }));
}

export async function provenance(rig: Rig): Promise<Figure[]> {
  const { repo, ids } = await largeLedger(rig);
  const [first = ''] = ids;
  if (!(await rig.pilot(['why', 'app.txt:2'], repo)).includes(first)) throw new Error('why did not find the idea');
  const timed = (...args: string[]): Promise<number> => sample(5, () => time(() => rig.pilot(args, repo)));

  const [probe, peak] = [join(rig.dir, 'probe.cjs'), join(rig.dir, 'peak')];
  const report = `require('fs').appendFileSync(${JSON.stringify(peak)}, process.resourceUsage().maxRSS + ' ')`;
  writeFileSync(probe, `process.on('exit', () => ${report});`);
  const options = { cwd: repo, env: rig.env, extendEnv: false };
  const seconds = await sample(3, () =>
    time(() => execa(process.execPath, ['--require', probe, PILOT, 'provenance', 'export'], options)),
  );
  const megabytes = Math.round(Math.max(...readFileSync(peak, 'utf8').split(' ').map(Number)) / 1024);
  return [
    { name: `\`provenance trace\` ${AMONG}`, amount: await timed('provenance', 'trace', first), target: 0.6 },
    { name: `\`why\` through a squash ${AMONG}`, amount: await timed('why', 'app.txt:2'), target: 0.6 },
    { name: `\`provenance export\` ${AMONG}`, amount: seconds, target: 5 },
    { name: 'Peak memory of that export', amount: megabytes, unit: 'MB', target: 500 },
  ];
}
