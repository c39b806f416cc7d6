import { mkdirSync } from 'node:fs';
import { expect, inject, onTestFinished, test } from 'vitest';
import { phase, spec } from '../support/script.ts';
import { everythingIn, useWorld } from '../support/world.ts';
import { startMockModel } from './mock-model.ts';
import { CLIS, connect, KEY } from './wiring.ts';

const world = useWorld();

/** The reply that ends each stage, by a phrase of its prompt. */
const ENDINGS = [
  ['Implement this task and no other', 'I added a line.'],
  ['---VERDICT---', '---VERDICT---\nstatus: approved\nreason: fine'],
  [
    '---DRAFT-STATUS---',
    `\`\`\`spec\n${spec(phase(1, 'app.txt'))}\n\`\`\`\n---DRAFT-STATUS---\nstatus: ok\nreason: fits`,
  ],
  ['---STATUS---', '---STATUS---\nstatus: approved\nreason: fine'],
];

/** A model that uses one tool in every stage, and goes on only once it has seen the app's text. */
const modelFor =
  (cli) =>
  ({ body }) => {
    const [phrase, text] = ENDINGS.find(([other]) => body.includes(other));
    const isCoding = phrase === ENDINGS[0][0];
    if (/tool_result|function_call_output|functionResponse/.test(body) && body.includes('first line')) return { text };
    return { tool: isCoding ? cli.run('cat app.txt && echo "second line" | cat >>app.txt') : cli.read('app.txt') };
  };

test.each([
  ['claude', 'codex'],
  ['codex', 'claude'],
  ['pi', 'gemini'],
  ['opencode', 'pi'],
  ['gemini', 'opencode'],
])('%s drafts and codes an approved idea, and %s reviews it', async (coder, reviewer) => {
  const env = { TMPDIR: world.fresh('tmp') };
  mkdirSync(env.TMPDIR);
  for (const name of [coder, reviewer]) {
    const model = await startMockModel(modelFor(CLIS[name]));
    onTestFinished(model.close);
    Object.assign(env, connect(name, inject('clis'), model.url, world.env.HOME, world.bin));
  }
  const providers = { draft: coder, negotiate: [coder, reviewer], review: [reviewer] };
  const repo = world.repo({ config: { providers }, files: { 'app.txt': 'first line\n' } });

  const { exitCode, stderr } = await repo.implement({ env });
  expect(exitCode, stderr).toBe(0);
  expect(repo.git('show', `${repo.branches()[0]}:app.txt`)).toBe('first line\nsecond line');
  expect(repo.git('show', 'main:app.txt')).toBe('first line');
  expect(everythingIn(world.home, repo.path).includes(KEY)).toBe(false);
});
