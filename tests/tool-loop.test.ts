import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { task } from './support/autopilot.ts';
import { keyOf, never, refuse, usageRows, useModels } from './support/mock-models.ts';
import { draft, gate, phase, spec } from './support/script.ts';
import { everythingIn, isAlive, read, useWorld, write } from './support/world.ts';

const models = await useModels();
const world = useWorld(models.settings);
world.env.TMPDIR = world.dir;

const DONE = { text: 'Done.' };
const shell = (command, more = {}) => ['shell', { command, ...more }];
const CHANGE = { calls: [shell('echo changed >> app.txt')] };

/** What the tools returned, in a request of the chat protocol. */
const resultsIn = ({ body }) => body.messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
const lastResults = () => resultsIn(models.requests.at(-1));

/** The model gives these replies to its requests, one each, and then says that it is done. */
function play(...replies) {
  models.reply = () => {
    const reply = replies[models.requests.length - 1] ?? DONE;
    return typeof reply === 'function' ? reply() : reply;
  };
}

/** A repository whose coder is an API provider. The scripted provider a does the rest. */
const codedByApi = ({ files, ...providers } = {}) =>
  world.repo({
    files,
    config: { providers: { draft: 'a', negotiate: ['a'], review: ['a'], execute: 'openai-api', ...providers } },
  });

async function implement(repo, options?) {
  const run = await repo.implement(options);
  expect(run.exitCode, run.stderr).toBe(0);
  return (file) => repo.git('show', `${repo.branches()[0]}:${file}`);
}

const latestJob = () =>
  readdirSync(join(world.home, 'jobs'))
    .map((id) => JSON.parse(read(world.home, 'jobs', id, 'job.json')))
    .sort((one, other) => one.created_at.localeCompare(other.created_at))
    .at(-1).id;

function tokensSpentCoding() {
  const settled = usageRows(world, latestJob()).filter(({ stage }) => stage === 'execute');
  return settled.reduce((sum, { input_tokens }) => sum + input_tokens, 0);
}

const workerPid = async () => (await world.json(['engine', 'status'])).worker_pid;

test('a machine with nothing but API keys takes an idea to a reviewed branch', async () => {
  const everyone = ['openai-api', 'gemini-api', 'xai-api', 'bedrock', 'azure-openai', 'local'];
  const repo = world.repo({
    config: { providers: { draft: 'anthropic-api', negotiate: everyone, review: ['openai-api', 'anthropic-api'] } },
  });
  const ENDINGS = {
    '---VERDICT---': '---VERDICT---\nstatus: approved\nreason: fine',
    '---DRAFT-STATUS---': `\`\`\`spec\n${spec(phase(1, 'app.txt'))}\n\`\`\`\n---DRAFT-STATUS---\nstatus: ok\nreason: fits`,
    '---STATUS---': '---STATUS---\nstatus: approved\nreason: fine',
  };
  // Nobody answers before having read the file.
  models.reply = ({ text }) => {
    if (!text.includes('1\\tone')) return { calls: [['read', { path: 'app.txt' }]] };
    const [, ending] = Object.entries(ENDINGS).find(([marker]) => text.includes(marker)) ?? [];
    if (ending) return { text: ending };
    if (text.includes('Exit status: 0')) return DONE;
    return { calls: [['edit', { path: 'app.txt', old_text: 'one', new_text: 'one\ntwo' }], shell('grep two app.txt')] };
  };
  const show = await implement(repo, { env: { OPENAI_API_PROTOCOL: 'responses' } });
  expect(show('app.txt')).toBe('one\ntwo');
  expect(world.calls()).toEqual([]);
  expect(models.requests).toHaveLength(2 + 2 * everyone.length + 3 + 2 * 2);

  const [drafting, , , , coded] = models.to('anthropic').map(({ body }) => body);
  const namesIn = ({ tools }) => tools.map(({ name }) => name);
  expect(namesIn(drafting)).toEqual(['read', 'search', 'list']);
  expect(namesIn(coded)).toEqual(['read', 'search', 'list', 'edit', 'write', 'shell']);
  const marks = coded.messages.map(({ content }) => content.map((block) => Boolean(block.cache_control)));
  expect(marks).toEqual([[false], [false], [true], [false, false], [false, true]]);
  expect(models.to('bedrock')[1].body.messages.at(-1).content.at(-1)).toHaveProperty('cachePoint');
  expect(models.to('gemini')[1].text).toContain('signed-thought');
  expect(models.to('openai')[0].body.tools[0].strict).toBe(false);
  expect(tokensSpentCoding()).toBe(3000);
});

test('the tools work within bounds, stay in the worktree, show no secret, and change nothing for a reviewer', async () => {
  const [token, outside] = ['made-up-token-42', world.fresh('outside')];
  write(join(outside, 'private.txt'), 'not for models\n');
  const files = {
    'src/deep/a.ts': 'const Needle = 1;\n',
    'long.txt': 'a line of some length\n'.repeat(5000),
    'dos.txt': 'x\r\ny\r\nx\r\n',
    'image.bin': '\0\x01',
    'settings.ini': `token = ${token}\n`,
    '.gitignore': 'ignored\n',
  };
  const repo = codedByApi({ files, review: ['openai-api:reviewer'] });
  const links = { folder: outside, dangling: join(outside, 'new.txt'), git: '.git', inner: 'app.txt' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(repo.path, `${name}-link`));
  repo.git('add', '*-link');
  repo.git('commit', '--message', 'Add links');
  world.provider('a', { draft: draft(phase(1, '*.txt')) });

  const writing = (path) => ['write', { path, content: 'x' }];
  const work = [
    [shell('echo needle > ignored; echo oops >&2; exit 3'), /^oops\nExit status: 3$/],
    [['list', {}], /^(?![\s\S]*\.git\n)[\s\S]*app\.txt[\s\S]*src\//],
    [['list', { path: 'src', glob: '*.ts' }], /^src\/deep\/a\.ts$/],
    [['search', { pattern: 'need+le', ignore_case: true }], /^src\/deep\/a\.ts:1:const Needle = 1;$/],
    [['search', { pattern: 'Needle', glob: '*.txt' }], /^Nothing matches/],
    [['search', { pattern: '(' }], /Unmatched|parenthes/],
    [['read', { path: 'long.txt' }], /5000 lines\. Read on from offset \d+/],
    [['read', { path: 'long.txt', offset: 7, limit: 1 }], /^7\ta line of some length\n\[/],
    [['read', { path: 'image.bin' }], /binary/],
    [['read', { path: 'src' }], /not a file/],
    [['read', { file: 'app.txt' }], /^Error.*\n.*at path/],
    [['read', '{"path": "app'], /^Error/],
    [['constructor', {}], /no such tool/],
    [['edit', { path: 'dos.txt', old_text: 'x', new_text: 'z' }], /2 times/],
    [['edit', { path: 'dos.txt', old_text: 'absent', new_text: 'z' }], /not in the file/],
    [['edit', { path: 'dos.txt', old_text: 'x\ny', new_text: '$&\nz' }], /^Edited/],
    [['write', { path: 'new/folder/b.txt', content: 'new\n' }], /^Wrote/],
    [shell('seq 1000000'), /^1\n2\n[\s\S]*left out[\s\S]*\n1000000\nExit status: 0$/],
    [shell('echo begun; sleep 600', { timeout_seconds: 1 }), /ran for 1 s[\s\S]*begun/],
  ];
  const escapes = [
    [['read', { path: join(outside, 'private.txt') }], /outside the worktree/],
    [['read', { path: 'folder-link/private.txt' }], /outside the worktree/],
    [['read', { path: 'inner-link' }], /^1\tone/],
    [['list', { path: '..' }], /outside the worktree/],
    [['list', { glob: '../../*' }], /outside the worktree/],
    [['search', { pattern: 'models', path: 'folder-link' }], /outside the worktree/],
    [['search', { pattern: 'models|gitdir' }], /^Nothing matches/],
    [['edit', { path: 'folder-link/private.txt', old_text: 'not', new_text: '' }], /outside the worktree/],
    [writing('secrets/../../escaped.txt'), /outside the worktree/],
    [writing('folder-link/new/new.txt'), /outside the worktree/],
    [writing('dangling-link'), /^Error/],
    [writing('.git'), /belongs to git/],
    [writing('git-link'), /belongs to git/],
    [writing('secrets/.GIT/config'), /belongs to git/],
  ];
  const secrets = [
    [shell('echo "$DEPLOY_TOKEN/$OPENAI_API_KEY/$AWS_SECRET_ACCESS_KEY"'), /^\[redacted\]\/\/\n/],
    [['read', { path: 'settings.ini' }], /token = \[redacted\]/],
    [['search', { pattern: 'token' }], /token = \[redacted\]/],
    [['write', { path: 'settings.ini', content: 'token = [redacted]\nmore\n' }], /would overwrite/],
  ];
  const cases = [...work, ...escapes, ...secrets];
  play(
    { calls: cases.map(([call]) => call) },
    DONE,
    { calls: [writing('app.txt'), ...CHANGE.calls] },
    // The reviewer's empty reply is asked for again, from where the conversation was.
    { text: '' },
    { text: '---VERDICT---\nstatus: approved' },
  );
  const show = await implement(repo, { env: { DEPLOY_TOKEN: token } });

  const results = resultsIn(models.requests[1]);
  expect(results).toHaveLength(cases.length);
  for (const [index, [call, expected]] of cases.entries()) {
    expect.soft(results[index], JSON.stringify(call)).toMatch(expected);
    expect(results[index].length).toBeLessThan(31_000);
  }
  expect(lastResults()).toEqual(Array(2).fill(expect.stringContaining('no such tool')));
  expect(['dos.txt', 'new/folder/b.txt', 'app.txt'].map(show)).toEqual(['$&\r\nz\r\nx', 'new', 'one']);
  expect(readdirSync(outside)).toEqual(['private.txt']);
  expect(models.requests[1].text).not.toMatch(new RegExp(`not for models|${token}`));
  expect(everythingIn(world.home)).not.toMatch(new RegExp(`${token}|${keyOf('openai')}`));
});

describe('paid turns are kept', () => {
  test('through kill -9 of the worker in a command and in a request, and by a worker that is told to stop', async () => {
    const slow = shell(`echo ran >> app.txt; touch "$SHARED/running"; ${gate('go')}; echo finished`);
    let stopped = 0;
    play(
      { calls: [['edit', { path: 'app.txt', old_text: 'one', new_text: 'one more' }], slow] },
      never,
      async () => {
        stopped = await workerPid();
        process.kill(stopped, 'SIGTERM');
        return CHANGE;
      },
      () => ({ text: `The stopped worker is ${isAlive(stopped) ? 'still there' : 'gone'}.` }),
    );
    const running = implement(codedByApi());
    await expect.poll(() => existsSync(world.shared('running'))).toBe(true);
    process.kill(await workerPid(), 'SIGKILL');
    world.open('go');
    await expect.poll(() => models.requests).toHaveLength(2);
    process.kill(await workerPid(), 'SIGKILL');

    expect((await running)('app.txt')).toBe('one more\nran\nchanged');
    const results = ['Edited app.txt.', 'finished\nExit status: 0'];
    expect(models.requests.map(resultsIn)).toEqual([[], results, results, [...results, 'Exit status: 0']]);
    expect(tokensSpentCoding()).toBe(3000);
    expect(everythingIn(join(world.home, 'jobs', latestJob(), 'calls'))).toContain('The stopped worker is gone.');
  });

  test('through faults, a quota wait, a reply that was cut off and a full context', async () => {
    const fault = refuse(503, 'Try later');
    const look = (path) => ({ calls: [['read', { path }]] });
    play(
      ...[CHANGE, fault, fault, look('app.txt'), fault, fault, fault],
      refuse(429, 'Usage limit reached', { 'retry-after': '1' }),
      { ...CHANGE, cutOff: true },
      refuse(400, "This model's maximum context length is 8 tokens"),
    );
    expect((await implement(codedByApi()))('app.txt')).toBe('one\nchanged');
    expect(models.requests).toHaveLength(11);
    expect(lastResults()).toEqual([expect.stringContaining('Dropped to make room'), '1\tone\n2\tchanged\n']);
    expect(models.requests.at(-1).body.messages.at(-1).content).toContain('passed the output limit');
    expect(tokensSpentCoding()).toBe(4000);
  });
});

describe('a loop is stopped', () => {
  test('when a coder repeats itself, under default settings, here a fallback that is told of the work so far', async () => {
    world.userConfig({ fallbacks: { c: ['openai-api'] } });
    world.provider('c', { execute: 'touch half-done.txt; exit 75' });
    models.reply = () => ({ calls: [['list', {}]] });
    const { exitCode, stdout, stderr } = await codedByApi({ execute: 'c' }).implement();
    expect(exitCode).toBe(1);
    expect(models.requests[1].text).toMatch(/may be half done.*half-done\.txt/);
    expect(stdout + stderr).toContain('repeated the same tool call 4 times');
    expect(Math.max(...models.requests.map((request) => resultsIn(request).length))).toBe(3);
    expect(tokensSpentCoding()).toBe(models.requests.length * 1000);
  });

  const chunk = (delta, finish_reason, prompt_tokens = 0) => ({
    body: [{ choices: [{ index: 0, delta, finish_reason }], usage: { prompt_tokens, completion_tokens: 1 } }],
  });
  const costlyTurn = () => {
    const use = { name: 'read', arguments: JSON.stringify({ path: `file-${models.requests.length}` }) };
    return chunk({ tool_calls: [{ index: 0, id: 'call', type: 'function', function: use }] }, 'tool_calls', 150_000);
  };

  test('within a turn of a spend cap, here in a task that allows few tools', async () => {
    models.reply = costlyTurn;
    const plan = write(
      world.fresh('plan'),
      JSON.stringify({ tasks: [{ ...task('one'), allowedTools: ['read', 'edit'] }] }),
    );
    const { stderr } = await codedByApi().pilot(['autopilot', 'run', '--plan', plan, '--model', 'openai-api'], {
      env: { E3D_PILOT_RUN_TOKENS: '500000' },
    });
    expect(models.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(['read', 'edit']);
    expect(stderr).toContain('Raise E3D_PILOT_RUN_TOKENS');
    expect([models.requests.length, tokensSpentCoding()]).toEqual([4, 600_000]);
  });

  test('when cancelled, and what it had used still counts', async () => {
    models.reply = () => (models.requests.length > 3 ? never() : costlyTurn());
    const running = codedByApi().implement();
    await expect.poll(() => models.requests.length).toBe(4);
    await world.json(['jobs', 'cancel', latestJob()]);
    await running;
    expect(tokensSpentCoding()).toBe(450_000);
  });

  test("at the call's deadline, even in mid-command", async () => {
    play({ calls: [shell(gate('never'))] });
    const { stdout, stderr } = await codedByApi().implement({ env: { E3D_PILOT_EXECUTE_TIMEOUT: '1' } });
    expect(stdout + stderr).toContain('timed out after 1 s');
  });

  test('when a reviewer repeats itself or never ends, or its vendor ends the reply with an error', async () => {
    const replies = {
      repeats: () => ({ calls: [['list', {}]] }),
      endless: () => ({ calls: [['read', { path: `file-${models.requests.length}` }]] }),
      aborts: () => chunk({ content: '---VERDICT---\nstatus: approved' }, 'abort'),
    };
    models.reply = ({ model }) => replies[model]();
    const repo = codedByApi({ execute: 'a', review: Object.keys(replies).map((model) => `openai-api:${model}`) });
    const { stderr } = await repo.implement({ env: { E3D_PILOT_MAX_TURNS: '6' } });
    expect(stderr).toMatch(/:repeats .*repeated the same tool call 4 times/);
    expect(stderr).toMatch(/:endless .*more than 6 turns/);
    expect(stderr).toMatch(/:aborts .*its reply broke off \(abort\)/);
    expect(models.to('endless')).toHaveLength(6);
    const aborted = usageRows(world, latestJob()).filter(({ model }) => model === 'aborts');
    expect(aborted[0]).toMatchObject({ settled: true, calls: 1, estimated: true });
    expect(repo.events().at(-1).event).not.toBe('implementation_completed');
  });
});
