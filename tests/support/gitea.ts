import { once } from 'node:events';
import { request as forward } from 'node:http';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';
import getPort from 'get-port';
import { optionalText, setting } from '../../src/core/setting.ts';
import { waitUntil } from '../../src/system/liveness.ts';
import { obtainTool } from '../../src/system/programs.ts';
import { listen } from './listener.ts';
import { write } from './world.ts';

const giteaTool = {
  name: 'gitea',
  setting: setting('E3D_PILOT_GITEA_BIN', optionalText, 'The Gitea that the tests start.'),
  folder: 'gitea-1.25',
  condaPackage: 'gitea=1.25',
  suits: async () => false,
};

const configFor = (work, port, web) => `WORK_PATH = ${work}
RUN_USER = ${userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = ${web}/
LOCAL_ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[repository]
ROOT = ${work}/repositories
[api]
MAX_RESPONSE_ITEMS = 3
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
`;

/** A real Gitea on loopback. It is under a sub-path of a proxy, where tests can watch and hold up its requests. */
export async function startGitea(scratch) {
  const program = await obtainTool(giteaTool, process.env, console.error);
  const [work, port] = [join(scratch.dir, 'gitea'), await getPort({ host: '127.0.0.1' })];
  const server = await listen(async ({ method, url, headers, body }) => {
    const options = { host: '127.0.0.1', port, method, path: url.replace(/^\/git/, ''), headers, agent: false };
    const [response] = await once(forward(options).end(body), 'response');
    return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
  });
  const web = `${server.url}/git`;
  const config = write(join(work, 'app.ini'), configFor(work, port, web));
  const env = { PATH: scratch.bin, HOME: work, USER: userInfo().username };
  const gitea = (...args) => execa(program, ['--config', config, ...args], { env, extendEnv: false });

  await gitea('migrate');
  const tokens = {};
  for (const name of ['acme', 'writer', 'reader']) {
    const account = ['--username', name, '--email', `${name}@example.com`, '--password', 'made-up-password'];
    const { stdout } = await gitea(
      'admin',
      'user',
      'create',
      ...account,
      '--must-change-password=false',
      '--access-token',
    );
    tokens[name] = /\b[\da-f]{40}\b/.exec(stdout)[0];
  }
  const running = gitea('web');
  const ended = running.catch((error) => error);
  const isUp = () =>
    fetch(`http://127.0.0.1:${port}/api/v1/version`).then(
      ({ ok }) => ok,
      () => false,
    );
  if (!(await waitUntil(isUp, 40_000))) {
    running.kill('SIGKILL');
    throw await ended;
  }

  async function call(route, body?, user = 'owner') {
    const [method, path] = route.split(' ');
    const headers = { authorization: `token ${tokens[user] ?? tokens.acme}`, 'content-type': 'application/json' };
    const response = await fetch(`http://127.0.0.1:${port}/api/v1${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${route}: ${text}`);
    return text && JSON.parse(text);
  }

  let serial = 0;
  return {
    server,
    token: tokens.acme,
    tokens,
    env: { GITEA_URL: web, GITEA_TOKEN: tokens.acme },
    async stop() {
      server.close();
      running.kill('SIGKILL');
      await ended;
    },

    /** An empty private repository, and what people can do in it. */
    async create() {
      const name = `app-${++serial}`;
      const at = (route, ...rest) => call(route.replace(' ', ` /repos/acme/${name}`), ...rest);
      await call('POST /user/repos', { name, private: true, default_branch: 'main' });
      await at('PUT /collaborators/writer', { permission: 'write' });
      await at('PUT /collaborators/reader', { permission: 'read' });
      return {
        url: `${web}/acme/${name}.git`,
        bare: join(work, 'repositories/acme', `${name}.git`),
        call: at,
        /** Gitea takes a moment to notice that a repository is no longer empty. */
        settle: () => waitUntil(async () => !(await at('GET ')).empty, 40_000),
        pulls: async () =>
          (await at('GET /pulls?state=all&sort=oldest')).map((pull) => ({
            ...pull,
            labels: pull.labels.map(({ name }) => name),
          })),
        comments: async (number) => (await at(`GET /issues/${number}/comments`)).map(({ body }) => body),
        label: (name) => at('POST /labels', { name, color: '#ffffff' }),
        issue: (title, body) => at('POST /issues', { title, body }),
        open: async (head, title, base = 'main') => (await at('POST /pulls', { head, base, title })).number,
        close: (number) => at(`PATCH /pulls/${number}`, { state: 'closed' }),
        retarget: (number, base) => at(`PATCH /pulls/${number}`, { base }),
        async merge(number) {
          await at(`PATCH /issues/${number}`, { title: 'Merged by hand' });
          await waitUntil(
            () =>
              at(`POST /pulls/${number}/merge`, { Do: 'squash' }).then(
                () => true,
                () => false,
              ),
            40_000,
            100,
          );
          return (await at(`GET /pulls/${number}`)).merge_commit_sha;
        },
        comment: (number, user, body) => at(`POST /issues/${number}/comments`, { body }, user),
        review(number, user, state, body, onLine) {
          const event = { CHANGES_REQUESTED: 'REQUEST_CHANGES' }[state] ?? state;
          const comments = onLine ? [{ path: 'app.txt', new_position: 2, body: onLine }] : [];
          return at(`POST /pulls/${number}/reviews`, { event, body, comments }, user);
        },
        status: (sha, context, state, description) => at(`POST /statuses/${sha}`, { context, state, description }),
      };
    },
  };
}
