import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { expect, inject, onTestFinished, test } from 'vitest';
import { PROJECT } from '../../scripts/scratch.ts';
import { task } from '../support/autopilot.ts';
import { read, useWorld } from '../support/world.ts';
import { startMockModel } from './mock-model.ts';
import { CLIS, connect } from './wiring.ts';

const world = useWorld();
const MODEL = `pi:${CLIS.pi.model}`;

function model({ body }) {
  if (body.includes('You are a scout')) return { text: 'The repository is nearly empty.' };
  if (body.includes('You are the supervisor')) return { text: JSON.stringify({ tasks: [task('hello')] }) };
  if (body.includes('---VERDICT---')) return { text: '---VERDICT---\nstatus: approved' };
  return body.includes('tool_result') ? { text: 'Done.' } : { tool: CLIS.pi.write('hello.txt', 'hello\n') };
}

test("in the real Pi, the extension's commands pick Pi's own models and run a goal with them", async () => {
  const mock = await startMockModel(model);
  onTestFinished(mock.close);
  const env = { ...world.env, ...connect('pi', inject('clis'), mock.url, world.env.HOME, world.bin) };
  const repo = world.repo({ config: null });
  const pi = execa(env.PI_BIN, ['--mode', 'rpc', '--no-session', '-e', PROJECT], {
    cwd: repo.path,
    env,
    extendEnv: false,
    reject: false,
  });
  onTestFinished(() => void pi.kill());

  const send = (message) => pi.stdin.write(`${JSON.stringify(message)}\n`);
  let onNotice = (_) => {};
  createInterface(pi.stdout).on('line', (line) => {
    const { method, id, options, message } = JSON.parse(line);
    if (method === 'select')
      send({ type: 'extension_ui_response', id, value: options.includes(MODEL) ? MODEL : options[0] });
    if (method === 'notify') onNotice(message);
  });
  const type = (message) => {
    send({ type: 'prompt', message });
    return new Promise((resolve) => {
      onNotice = resolve;
    });
  };

  expect(await type('/autopilot-models')).toContain('Saved in');
  expect(JSON.parse(read(repo.path, '.e3d-pilot/models.json')).tiers.deep.primary).toBe(MODEL);
  expect(await type('/autopilot Say hello')).toContain('goes on');
  await expect.poll(() => type('/autopilot-status'), { interval: 500 }).toContain('is completed');
  expect(read(join(repo.path, 'hello.txt'))).toBe('hello\n');
});
