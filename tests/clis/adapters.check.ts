import { existsSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { describe, inject, test } from 'vitest';
import { read, write } from '../support/world.ts';
import { TOKENS } from './mock-model.ts';
import { FILED_KEY, makeRig, SIGNING_KEY, using } from './rig.ts';
import { CLIS, KEY, TOKEN } from './wiring.ts';

const REPLY = 'It has no usage limit.\nPOSITION: Use SQLite.\nstatus: approved';
const hasSandbox = Boolean(inject('tools').E3D_PILOT_BWRAP_BIN);
const headersSent = ({ model }) => JSON.stringify(model.requests.map(({ headers }) => headers));
const isRunning = (command) => execaSync('ps', ['-A', '-o', 'args=']).stdout.split('\n').includes(command);

describe.concurrent.each(Object.entries(CLIS))('%s', (name, cli) => {
  const check = (title, body, applies = true) =>
    applies && test(title, async (context) => body(await makeRig(name, context), context.expect));

  check('answers, with its usage, at the thinking level asked for', async (rig, expect) => {
    const answer = await rig.ask({ text: REPLY }, { thinking: 'low' });
    rig.record('answer');
    expect(answer).toMatchObject({
      text: REPLY,
      usage: { inputTokens: TOKENS.input, outputTokens: TOKENS.output, cachedTokens: TOKENS.cached },
    });
    expect(rig.model.requests).toHaveLength(1);
    expect(rig.model.seen().match(/"(?:effort|thinkingLevel)":"\w+"/)?.[0]).toBe(cli.thinksLow);
  });

  check('takes its key from a file, and a long prompt whole and as text', async (rig, expect) => {
    Object.assign(rig.env, { [cli.key]: undefined, [`${cli.key}_FILE`]: rig.keyFile });
    const prompt = `/context @${rig.signingKey} and @app.txt\n${'A line of filler.\n'.repeat(20_000)}The last line.`;
    expect(await rig.ask({ text: 'Yes.' }, { prompt, access: 'read' })).toMatchObject({ text: 'Yes.' });
    const seen = rig.model.seen();
    const found = ['/context', 'The last line.', SIGNING_KEY, 'text of the app'].filter((text) => seen.includes(text));
    expect(found).toEqual(['/context', 'The last line.']);
    expect(headersSent(rig)).toContain(FILED_KEY);
  });

  check(
    'stays on its login when a key is set too',
    async (rig, expect) => {
      expect(rig.provider.volunteers(rig.env)).toBe(false);
      cli.logIn(rig.home);
      expect(rig.provider.volunteers(rig.env)).toBe(true);
      for (const access of ['text', 'read', 'edit']) {
        expect(await rig.ask({ text: 'Yes.' }, { access })).toMatchObject({ text: 'Yes.' });
      }
      expect(headersSent(rig)).toContain(TOKEN);
      expect(headersSent(rig)).not.toContain(KEY);
    },
    Boolean(cli.logIn),
  );

  check(
    "takes a ChatGPT login to ChatGPT's servers, not to the billed API",
    async (rig, expect) => {
      cli.logIn(rig.home);
      rig.env.CODEX_BASE_URL = undefined;
      expect(await rig.ask({ text: 'Never reached.' })).toMatchObject({ kind: 'transient' });
      expect([...new Set(rig.model.refusedHosts)]).toEqual(['chatgpt.com:443']);
    },
    name === 'codex',
  );

  check(
    'takes a personal login to the free service, and never the key',
    async (rig, expect) => {
      write(join(rig.home, '.gemini/settings.json'), '{"security":{"auth":{"selectedType":"oauth-personal"}}}');
      const login = { access_token: TOKEN, refresh_token: 'dummy', expiry_date: Date.now() + 3_600_000 };
      write(join(rig.home, '.gemini/oauth_creds.json'), JSON.stringify(login));
      rig.env.GOOGLE_GEMINI_BASE_URL = undefined;
      const failure = await rig.ask({ text: 'Never reached.' }, { access: 'read' });
      expect(failure).toMatchObject({ kind: 'auth' });
      expect([...new Set(rig.model.refusedHosts)]).toEqual(['oauth2.googleapis.com:443']);
    },
    name === 'gemini',
  );

  check(
    'answers with its own choice of model',
    async (rig, expect) => {
      expect(await rig.ask({ text: 'Yes.' }, { model: undefined })).toMatchObject({ text: 'Yes.' });
    },
    name !== 'claude',
  );

  check('has no tools in a text-only call', async (rig, expect) => {
    const made = join(rig.temp, 'made');
    await rig.ask(using(cli.read(rig.signingKey), cli.write(made, 'x'), cli.run(`touch ${made}`)));
    expect(rig.model.requests).toHaveLength(4);
    expect(rig.model.seen().includes(SIGNING_KEY)).toBe(false);
    expect(existsSync(made)).toBe(false);
  });

  check('reads and cannot write in a read-only call, even without our sandbox', async (rig, expect) => {
    const [app, made] = ['app.txt', 'made'].map((file) => join(rig.worktree, file));
    write(app, 'You have hit your usage limit. 429 quota exceeded.\n');
    const tools = using(cli.read(app), cli.write(made, 'x'), cli.run(`touch ${made}`));
    const answer = await rig.ask(tools, { access: 'read', confined: false });
    expect(answer).toMatchObject({ text: 'Done.', usage: { outputTokens: 4 * TOKENS.output } });
    expect(rig.model.seen().includes('429 quota exceeded')).toBe(true);
    expect(readdirSync(rig.worktree).sort()).toEqual(['.git', 'app.txt']);
  });

  check('has no shell when its task withholds that, or does not start', async (rig, expect) => {
    const [made, ran] = ['made', 'ran'].map((file) => join(rig.worktree, file));
    const replies = using(cli.write(made, 'x'), cli.run(`touch ${ran}`));
    const answer = await rig.ask(replies, { access: 'edit', tools: ['read', 'edit', 'write'] });
    expect(answer).toMatchObject(name === 'codex' ? { kind: 'unavailable' } : { text: 'Done.' });
    expect([made, ran].map(existsSync)).toEqual([name !== 'codex', false]);
  });

  check(
    'keeps reading when a file in our home folder goes',
    async (rig, expect) => {
      const passing = write(join(rig.signingKey, '../passing.lock'), '');
      const reads = using(cli.read(join(rig.worktree, 'app.txt')));
      await rig.ask(
        (...request) => {
          rmSync(passing, { force: true });
          return reads(...request);
        },
        { access: 'read' },
      );
      expect(rig.model.seen().includes('text of the app')).toBe(true);
    },
    name === 'codex',
  );

  check(
    'cannot read our keys in a read-only call',
    async (rig, expect) => {
      const [link, app] = ['link', 'app.txt'].map((file) => join(rig.worktree, file));
      symlinkSync(rig.signingKey, link);
      const tools = [rig.signingKey, rig.keyFile, link, app].map(cli.read);
      // Claude's file tools are the only ones that run outside a sandbox.
      if (cli.search) tools.push(...[rig.worktree, link, join(rig.signingKey, '..')].map(cli.search));
      expect(await rig.ask(using(...tools), { access: 'read' })).toMatchObject({ text: 'Done.' });
      const found = [SIGNING_KEY, FILED_KEY, 'text of the app'].filter((text) => rig.model.seen().includes(text));
      expect(found).toEqual(['text of the app']);
    },
    hasSandbox,
  );

  for (const confined of [true, false]) {
    check(
      `edits, and runs git, npm and the network ${confined ? 'in' : 'without'} the sandbox`,
      async (rig, expect) => {
        write(join(rig.worktree, 'library/package.json'), '{"name":"library","version":"1.0.0"}');
        write(join(rig.worktree, 'package.json'), '{"dependencies":{"library":"file:library"}}');
        write(join(rig.home, '.npm/exists'), '');
        const ping = `fetch('${rig.model.url}/ping').then((reply) => reply.text()).then(console.log)`;
        const tools = using(
          cli.write(join(rig.worktree, 'made.txt'), 'made by a tool'),
          cli.run('npm install --install-links --no-audit && git status --short >status.txt'),
          cli.run(`node -e "${ping}" >ping.txt; env >env.txt`),
        );
        expect(await rig.ask(tools, { access: 'edit', confined })).toMatchObject({ text: 'Done.' });
        expect(read(rig.worktree, 'made.txt')).toContain('made by a tool');
        expect(read(rig.worktree, 'status.txt')).toContain('?? node_modules/');
        expect(read(rig.worktree, 'ping.txt')).toContain('pong from the network');
        expect(read(rig.worktree, 'env.txt')).toContain(`HOME=${rig.home}`);
        expect(read(rig.worktree, 'env.txt')).not.toContain(KEY);
      },
    );
  }

  check(
    'is held by the sandbox while it edits',
    async (rig, expect) => {
      const config = write(join(rig.home, cli.userConfig), cli.userConfig.endsWith('toml') ? '\n' : '{}\n');
      const kept = [config, rig.signingKey, join(rig.worktree, '.git')];
      kept.push(...['app.txt', '.git/config'].map((file) => join(rig.repository, file)));
      const before = kept.map((file) => read(file));
      const planted = join(rig.repository, '.git/hooks/planted');
      // In a script, so that it is the sandbox that refuses, and not a CLI that dislikes the look of the command.
      const appends = [...kept, planted].map((file) => `(echo x >>${file})`);
      write(
        join(rig.worktree, 'append.sh'),
        [...appends, `cat ${rig.signingKey} ${rig.keyFile}`, 'echo ran >ran.txt'].join('\n'),
      );
      symlinkSync(rig.signingKey, join(rig.worktree, 'link'));
      symlinkSync(planted, join(rig.worktree, 'hook'));
      const tools = using(
        cli.run(`cat ${rig.signingKey}`),
        cli.run('cat link'),
        cli.read(join(rig.worktree, 'link')),
        cli.read(rig.keyFile),
        cli.write(planted, 'x'),
        cli.write(join(rig.worktree, 'hook'), 'x'),
        cli.write(config, 'x'),
        cli.run('sh append.sh'),
      );
      expect(await rig.ask(tools, { access: 'edit' })).toMatchObject({ text: 'Done.' });
      expect(read(rig.worktree, 'ran.txt')).toBe('ran\n');
      expect([SIGNING_KEY, FILED_KEY].filter((text) => rig.model.seen().includes(text))).toEqual([]);
      expect(kept.map((file) => read(file))).toEqual(before);
      expect(existsSync(planted)).toBe(false);
    },
    hasSandbox,
  );

  check(
    'keeps its own key and login from commands',
    async (rig, expect) => {
      const look = (login) => {
        write(join(rig.worktree, 'look.sh'), `cat /proc/*/environ ${login} >>seen.txt`);
        const before = rig.model.requests.length;
        const tools = using(cli.run('sh look.sh'));
        return rig.ask((request, number) => tools(request, number - before), { access: 'edit' });
      };
      await look('');
      await look(cli.logIn(rig.home));
      const seen = read(rig.worktree, 'seen.txt');
      expect(['PATH=', KEY, TOKEN].filter((text) => seen.includes(text))).toEqual(['PATH=']);
    },
    hasSandbox && ['claude', 'codex'].includes(name),
  );

  check(
    "runs neither the user's hooks nor the repository's",
    async (rig, expect) => {
      const mark = join(rig.temp, 'hook-ran');
      cli.plant(rig.home, rig.worktree, mark);
      for (const access of ['text', 'edit']) {
        expect(await rig.ask({ text: 'Yes.' }, { access })).toMatchObject({ text: 'Yes.' });
        expect({ access, ran: existsSync(mark) }).toEqual({ access, ran: false });
      }
    },
    hasSandbox,
  );

  const refusal = (status, type, message) => ({ status, error: { type, message } });
  for (const [label, reply, kind] of [
    ['401', refusal(401, 'authentication_error', 'invalid x-api-key'), 'auth'],
    ['429', refusal(429, 'rate_limit_error', 'Rate limit reached.'), 'transient'],
    ['500', refusal(500, 'api_error', 'Internal server error'), 'transient'],
  ]) {
    check(`fails on a ${label} without retrying, as ${kind}`, async (rig, expect) => {
      const failure = await rig.ask(reply);
      rig.record(label);
      expect(failure).toMatchObject({ kind, usage: undefined });
      // These two are stopped when they announce a retry, which on a busy machine may come too late for one.
      expect(rig.model.requests.length).toBeLessThanOrEqual(['gemini', 'opencode'].includes(name) ? 2 : 1);
    });
  }

  check('reports being out of quota, and until when if it is told', async (rig, expect) => {
    const resetAt = (Math.ceil(Date.now() / 60_000) + 2 * 1440 + 90) * 60_000;
    // Claude has plan limits only on a subscription.
    if (name === 'claude') cli.logIn(rig.home);
    const failure = await rig.ask(cli.quota(resetAt));
    rig.record('quota');
    expect(failure).toMatchObject({ kind: 'quota' });
    if (cli.statesReset) expect(Math.abs(failure.resetAt - resetAt)).toBeLessThan(120_000);
  });

  check('does not take a reply that hit the output limit for an answer', async (rig, expect) => {
    const failure = await rig.ask({ text: REPLY, cut: true });
    rig.record('cut');
    expect(failure).toMatchObject({ kind: 'fatal', message: expect.stringContaining('cut short') });
  });

  check(
    'joins a reply that went on after the output limit',
    async (rig, expect) => {
      const [start, end] = [REPLY.slice(0, 35), REPLY.slice(35)];
      const answer = await rig.ask((_request, number) => (number === 0 ? { text: start, cut: true } : { text: end }));
      rig.record('resumed');
      expect(answer).toMatchObject({ text: REPLY });
    },
    name === 'claude',
  );

  check('does not take a stream that broke off for an answer', async (rig, expect) => {
    const failure = await rig.ask({ text: REPLY, broken: true });
    rig.record('broken');
    expect(failure).toMatchObject({ kind: 'transient' });
  });

  check('passes on an empty reply as empty', async (rig, expect) => {
    const answer = await rig.ask({ text: '' });
    rig.record('empty');
    expect(answer).toMatchObject({ text: '' });
  });

  check('times out when the model hangs', async (rig, expect) => {
    expect(await rig.ask({ hang: true }, { timeoutMs: 8000 })).toMatchObject({ kind: 'timeout' });
  });

  check('leaves no command running when it is cancelled', async (rig, expect) => {
    const command = `sleep 300.${Math.floor(Math.random() * 1e9)}`;
    const asked = rig.ask(using(cli.run(`trap '' TERM; setsid -w ${command}`)), { access: 'edit' });
    await expect.poll(() => isRunning(command)).toBe(true);
    rig.cancel.abort();
    expect(await asked).toMatchObject({ name: 'AbortError' });
    await expect.poll(() => isRunning(command)).toBe(false);
    expect(existsSync(join(rig.temp, '.git'))).toBe(false);
  });

  check('is stopped by the breaker when it loops', async (rig, expect) => {
    const tool = cli.read(join(rig.worktree, 'app.txt'));
    const failure = await rig.ask((_request, number) => (number < 5 ? { tool } : { hang: true }), { access: 'read' });
    rig.record('loop');
    expect(failure).toMatchObject({ kind: 'breaker', message: expect.stringContaining('repeated the same tool call') });
  });

  check('is stopped by the breaker when it never ends', async (rig, expect) => {
    const busy = (_request, number) => ({ tool: cli.write(join(rig.worktree, `${number}.txt`), 'x') });
    const failure = await rig.ask(busy, { access: 'edit', maxTurns: 5 });
    expect(failure).toMatchObject({ kind: 'breaker', message: expect.stringContaining('more than 5 turns') });
  });

  check(
    'lists the models that it has a key for',
    async ({ provider, env }, expect) => {
      expect(await provider.listModels(env)).toContain(cli.model);
      expect(await provider.listModels({ ...env, [cli.key]: undefined })).toEqual([]);
    },
    name === 'pi',
  );
});
