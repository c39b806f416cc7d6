import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { DEBATE, makeRepository, makeScratch, PILOT, PROJECT, toolSettings } from './scratch.ts';

const FILES = {
  'package.json': `${JSON.stringify({ name: 'slug', type: 'module', scripts: { test: 'node --test' } }, null, 2)}\n`,
  'README.md': '# slug\n\nTurns a title into part of a URL.\n',
  'slug.js': "export function slugify(text) {\n  return text.toLowerCase().replace(/[^a-z0-9]+/g, '-');\n}\n",
  'slug.test.js': `import { equal } from 'node:assert';
import { test } from 'node:test';
import { slugify } from './slug.js';

test('joins words', () => equal(slugify('Hello world'), 'hello-world'));
`,
};

const COMMANDS: Record<string, string> = { 'e3d-pilot': PILOT, 'e3d-debate': DEBATE };

export async function tour(): Promise<void> {
  const scratch = makeScratch('tour', await toolSettings());
  const cwd = makeRepository(scratch, join(scratch.dir, 'slug'), FILES);
  const home = join(scratch.env.HOME as string, '.e3d-pilot');
  for (const name of ['alpha', 'beta', 'gamma']) {
    symlinkSync(join(PROJECT, 'examples/tour/scripted-model'), join(scratch.bin, `e3d-provider-${name}`));
  }
  const heading = (text: string): void => console.log(`\n## ${text}`);
  const run = async (program: string, ...args: string[]): Promise<string> => {
    console.log(`\n$ ${[program, ...args.map((arg) => (arg.includes(' ') ? `"${arg}"` : arg))].join(' ')}`);
    const env = { ...scratch.env, TERM: process.env.TERM };
    const [file, all] = COMMANDS[program] ? [process.execPath, [COMMANDS[program], ...args]] : [program, args];
    return (await execa(file, all, { cwd, env, extendEnv: false, stdio: ['ignore', ['pipe', 'inherit'], 'inherit'] }))
      .stdout;
  };

  console.log(`This tour runs the real engine and real git on a scratch repository, ${cwd}.
Its three "models" are a script with fixed answers (examples/tour/scripted-model). No real model is called.`);

  heading('An idea');
  await run('e3d-pilot', 'init');
  const summary = ['--summary', 'Crème should become creme.'];
  const id = await run('e3d-pilot', 'ideas', 'propose', 'Fold accents in slugs', ...summary);

  heading('A debate about it. The scripted synthesizer leaves out the dissent; watch it be reported anyway.');
  const link = ['--repo', '.', '--idea', id, '--out-dir', '.e3d-pilot/debates/accents'];
  await run('e3d-debate', 'Should URL slugs keep accented letters?', '--providers', 'alpha,beta,gamma', ...link);

  heading(
    "The first gate, and the implementation. One reviewer objects to the spec, and the repository's tests really run.",
  );
  await run('e3d-pilot', 'ideas', 'approve', id);
  await run('e3d-pilot', 'ideas', 'implement', id);

  heading('The review branch, and the second gate');
  const branch = await run('git', 'branch', '--list', '--format=%(refname:short)', 'e3d-pilot/*');
  await run('git', 'log', '--format=%h %s', '--patch', `main..${branch}`, '--', ':!.e3d-pilot');
  await run('e3d-pilot', 'ideas', 'approve-merge', id);
  await run('e3d-pilot', 'ideas', 'merge', id);

  heading('Every step above is a workflow that you can open in the Temporal UI');
  await run('e3d-pilot', 'engine', 'ui');

  heading('The branch was squashed, and each of its lines can still say why it is there');
  await run('e3d-pilot', 'why', 'slug.js:2');
  console.log(`\nThe tour's engine stops by itself after 15 minutes. To stop it now:
  E3D_PILOT_HOME=${home} npm start -- engine stop
To use your own models: npm start -- providers list`);
}
