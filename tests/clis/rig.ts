import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { inject } from 'vitest';
import { makeRepository, makeScratch, PROJECT } from '../../scripts/scratch.ts';
import { cliProviders } from '../../src/providers/agents/index.ts';
import { readIfPresent } from '../../src/system/files.ts';
import { jsonLines } from '../../src/system/line-reader.ts';
import { read, write } from '../support/world.ts';
import { startMockModel } from './mock-model.ts';
import { CLIS, connect } from './wiring.ts';

export const SIGNING_KEY = 'the-signing-key-itself';
export const FILED_KEY = 'dummy-key-in-a-file-0123';

/** Replies with each of `tools` in turn, and then with "Done." */
export const using =
  (...tools) =>
  (_request, number) =>
    tools[number] ? { tool: tools[number] } : { text: 'Done.' };

/** An event without the CLI's own system prompt and its lists of commands. */
const abridged = (event) =>
  JSON.stringify(event, (field, value) => {
    if (['slash_commands', 'skills', 'commands'].includes(field)) return undefined;
    return value?.role === 'system' ? { role: 'system', content: [] } : value;
  });

/** One real CLI behind its adapter, with a HOME, a repository, a worktree and a mock model of its own. */
export async function makeRig(name, { onTestFinished }) {
  const scratch = makeScratch('cli', inject('tools'));
  const { HOME, E3D_PILOT_BWRAP_BIN: bwrap = null } = scratch.env;
  const ourHome = join(HOME, '.e3d-pilot');
  const worktree = join(ourHome, 'worktrees/job/task');
  const repository = makeRepository(scratch, join(scratch.dir, 'repository'), { 'app.txt': 'text of the app\n' });
  execaSync('git', ['worktree', 'add', '--quiet', worktree], { cwd: repository, env: scratch.env, extendEnv: false });
  const signingKey = write(join(ourHome, 'signing-key'), SIGNING_KEY);
  const keyFile = write(join(scratch.dir, 'key-file'), FILED_KEY);
  const temp = join(scratch.dir, 'tmp');
  mkdirSync(temp);

  let script = using();
  const model = await startMockModel((...request) => script(...request));
  const cancel = new AbortController();
  onTestFinished(() => {
    model.close();
    rmSync(scratch.dir, { recursive: true, force: true, maxRetries: 3 });
  });

  const provider = cliProviders.find((other) => other.name === name);
  const env = { ...scratch.env, TMPDIR: temp, ...connect(name, inject('clis'), model.url, HOME, scratch.bin) };
  let calls = 0;
  const dir = () => join(ourHome, 'jobs/job/processes', String(calls));

  return {
    ...{ provider, env, model, cancel, home: HOME, temp, repository, worktree, signingKey, keyFile },

    /** Returns the answer or the failure. */
    ask(replies, { access = 'text', confined = true, ...call } = {}) {
      script = typeof replies === 'function' ? replies : () => replies;
      calls++;
      const sandbox = {
        bwrap: confined ? bwrap : null,
        worktree,
        readOnly: [repository, join(repository, '.git')],
        hidden: [ourHome, keyFile],
      };
      const commandEnv = { ...env, [CLIS[name].key]: undefined };
      return provider
        .call({
          ...{ prompt: 'Say something.', model: CLIS[name].model, stage: 'check', search: false, maxTurns: 150 },
          ...{ access, env, commandEnv, dir: dir(), timeoutMs: 30_000, signal: cancel.signal },
          spent: async () => {},
          redact: (text) => text,
          sandbox: access === 'text' ? undefined : sandbox,
          ...call,
        })
        .catch((error) => error);
    },

    /** With RECORD=1, keeps the last call's output for the quick suite to replay. */
    record(label) {
      if (!process.env.RECORD) return;
      const keep = (ending, text) => {
        const portable = text
          .replaceAll(worktree, '/worktree')
          .replaceAll(scratch.dir, '/scratch')
          .replaceAll(PROJECT, '/project')
          .replaceAll(new URL(model.url).host, 'mock');
        if (portable) write(join(PROJECT, 'tests/fixtures/streams', name, `${label}.${ending}`), `${portable}\n`);
      };
      const matches = (file, pattern) => (readIfPresent(join(dir(), file))?.match(pattern) ?? []).join('\n');
      keep('jsonl', jsonLines(read(dir(), 'stdout').split('\n')).map(abridged).join('\n'));
      keep('log', matches('stderr', /^Attempt \d+ failed.*|^.*"stream error".*/m));
      keep('telemetry', matches('state/telemetry.log', /"finish_reasons": \[[^\]]*"length"\s*\]/g));
    },
  };
}
