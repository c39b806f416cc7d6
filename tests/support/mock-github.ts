import { join } from 'node:path';
import { execa, execaSync } from 'execa';
import { operation, runGraphql } from './github-description.ts';
import { listen } from './listener.ts';
import { mockBoard } from './mock-board.ts';

const TOKEN = 'made-up-4f9c2e7b1a6d';
const USERS = {
  owner: { id: 1, login: 'owner', type: 'User' },
  writer: { id: 2, login: 'writer', type: 'User' },
  reader: { id: 3, login: 'reader', type: 'User' },
  bot: { id: 4, login: 'helper[bot]', type: 'Bot' },
};
const PERMISSIONS = { owner: 'admin', writer: 'write', 'helper[bot]': 'write' };
const NOT_FOUND = [404, { message: 'Not Found' }];
const LARGEST_PAGE = 3;

/** The REST operations that we use, each under its route in GitHub's description. They return `[status, body]`. */
const ROUTES = {
  'GET /pulls': ({ repo, query: { state, head } }) => [
    200,
    repo.pulls
      .filter((pull) => (state === 'all' || pull.state === state) && (!head || head === `acme:${pull.branch}`))
      .map(repo.show)
      .toReversed(),
  ],
  'POST /pulls': ({ repo, body: { head, base, ...fields } }) => {
    const refusal =
      (fields.draft && repo.noDrafts && 'Draft pull requests are not supported in this repository.') ||
      (repo.pulls.some((pull) => pull.branch === head && pull.state === 'open') && 'A pull request already exists.') ||
      (!(repo.tip(head) && repo.tip(base)) && 'head is invalid');
    if (refusal) return [422, { message: 'Validation Failed', errors: [{ code: 'custom', message: refusal }] }];
    return [201, repo.show(repo.open(head, base, fields))];
  },
  'GET /pulls/{pull_number}': ({ repo, pull }) => (pull ? [200, repo.show(pull)] : NOT_FOUND),
  'PUT /pulls/{pull_number}/merge': ({ repo, pull, body }) => {
    if (pull.draft) return [405, { message: 'Pull Request is still a draft' }];
    if (body.sha && body.sha !== repo.tip(pull.branch))
      return [409, { message: 'Head branch was modified. Review and try the merge again.' }];
    const sha = pull.state === 'open' && repo.squash(pull, `${body.commit_title}\n\n${body.commit_message}`);
    return sha ? [200, { sha, merged: true }] : [405, { message: 'Pull Request is not mergeable' }];
  },
  'GET /pulls/{pull_number}/reviews': ({ pull }) => [200, pull.reviews],
  'GET /pulls/{pull_number}/comments': ({ pull }) => [200, pull.lineComments],
  'GET /issues': ({ repo }) => [
    200,
    [...repo.issues, ...repo.pulls.map(repo.asIssue)].toSorted((one, other) => other.number - one.number),
  ],
  'GET /issues/{issue_number}': ({ repo, pull, key }) => {
    const issue = pull ? repo.asIssue(pull) : repo.issues.find(({ number }) => number === Number(key));
    return issue ? [200, issue] : NOT_FOUND;
  },
  'GET /issues/{issue_number}/comments': ({ pull }) => [200, pull.comments],
  'POST /issues/{issue_number}/comments': ({ repo, pull, body }) => [201, repo.say(pull.comments, 'owner', body)],
  'POST /issues/{issue_number}/labels': ({ repo, pull, body }) => {
    // GitHub makes any label that it does not have.
    for (const labels of [repo.labels, pull.labels]) for (const name of body.labels) labels.add(name);
    return [200, [...pull.labels].map((name) => ({ name }))];
  },
  'GET /labels/{name}': ({ repo, key }) => (repo.labels.has(key) ? [200, { name: key }] : NOT_FOUND),
  'GET /collaborators/{username}/permission': ({ key }) => [200, { permission: PERMISSIONS[key] ?? 'read' }],
  'GET /commits/{ref}/statuses': ({ repo, key }) => [200, (repo.statuses[key] ?? []).toReversed()],
  'GET /commits/{ref}/check-runs': ({ repo, key }) => {
    const runs = repo.jobs.filter(({ sha }) => sha === key).toReversed();
    const app = { slug: 'github-actions' };
    const show = ({ id, name, conclusion, run }) => ({ id, name, conclusion, app, check_suite: { id: run } });
    return [200, { check_runs: runs.map(show) }];
  },
  'GET /actions/runs': ({ repo, query }) => {
    const runs = new Map(repo.jobs.filter(({ sha }) => sha === query.head_sha).map((job) => [job.run, job.workflow]));
    const show = ([id, workflow_id]) => ({ id, workflow_id, event: 'pull_request', check_suite_id: id });
    return [200, { workflow_runs: [...runs].map(show) }];
  },
  'GET /actions/runs/{run_id}/jobs': ({ repo, key }) => {
    const jobs = repo.jobs.filter(({ run }) => run === Number(key));
    return [200, { jobs: jobs.map(({ id, name, conclusion }) => ({ id, name, conclusion })) }];
  },
  'GET /actions/jobs/{job_id}/logs': ({ repo, key }) => [302, repo.jobs.find(({ id }) => id === Number(key)).log],
};

function mockRepository(web, bare, env) {
  const git = (...args) => execaSync('git', args, { cwd: bare, env, extendEnv: false, reject: false });
  let serial = 0;
  let numbers = 0;
  const repo = {
    pulls: [],
    issues: [],
    labels: new Set(),
    statuses: {},
    jobs: [],
    nextId: () => ++serial,
    nextNumber: () => ++numbers,
    tip: (branch) => git('rev-parse', '--quiet', '--verify', `refs/heads/${branch}`).stdout,
    open(branch, base, fields) {
      const number = repo.nextNumber();
      const talk = { labels: new Set(), comments: [], reviews: [], lineComments: [] };
      repo.pulls.push({ number, url: `${web}/pull/${number}`, branch, base, state: 'open', ...talk, ...fields });
      return repo.pulls.at(-1);
    },
    show(pull) {
      const { number, url, title, body, state, draft, branch, base, mergeSha } = pull;
      if (state === 'open') pull.sha = repo.tip(branch) || pull.sha;
      const home = { id: 1, default_branch: 'main' };
      return {
        ...{ number, title, body, state, draft, node_id: url, html_url: url },
        merged_at: mergeSha ? '2026-01-01T00:00:00Z' : null,
        merge_commit_sha: mergeSha ?? 'f'.repeat(40),
        head: { ref: branch, label: `acme:${branch}`, sha: pull.sha, repo: home },
        base: { ref: base, repo: home },
      };
    },
    asIssue: ({ number, title, state }) => ({ number, title, state, pull_request: {} }),
    squash(pull, message) {
      const [base, head] = [repo.tip(pull.base), repo.show(pull).head.sha];
      const tree = git('merge-tree', '--write-tree', base, head);
      if (tree.failed) return undefined;
      const mergeSha = git('commit-tree', '-p', base, '-m', message, tree.stdout).stdout;
      git('update-ref', `refs/heads/${pull.base}`, mergeSha);
      return Object.assign(pull, { state: 'closed', mergeSha }).mergeSha;
    },
    say(list, user, fields, time = 'created_at') {
      list.push({ id: repo.nextId(), user: USERS[user], [time]: new Date().toISOString(), ...fields });
      return list.at(-1);
    },
  };
  return repo;
}

function paged(body, { page = 1, per_page = 30 }) {
  const field = Object.keys(body).find((key) => /^(check_runs|workflow_runs|jobs)$/.test(key));
  const items = field ? body[field] : body;
  if (!Array.isArray(items)) return { body };
  const size = Math.min(per_page, LARGEST_PAGE);
  const part = items.slice((page - 1) * size, page * size);
  const headers = page * size < items.length ? { link: `<?page=${Number(page) + 1}>; rel="next"` } : {};
  return { headers, body: field ? { total_count: items.length, [field]: part } : part };
}

/** A GitHub Enterprise Server on loopback, with real git repositories behind it. */
export async function startGithub({ dir, env }) {
  const root = join(dir, 'github');
  const repos = new Map();
  const findPull = (url) => [...repos.values()].flatMap(({ pulls }) => pulls).find((pull) => pull.url === url);
  const { board, fields } = mockBoard(findPull);
  const markPullRequestReadyForReview = ({ input }) => Object.assign(findPull(input.pullRequestId), { draft: false });
  const storage = await listen(({ url }) => ({ body: storage.logs[url.slice(1)] }));
  storage.logs = [];

  async function serveGit({ method, headers, body }, { pathname, search }) {
    const password = atob(headers.authorization?.replace('Basic ', '') ?? '').split(':')[1];
    if (password !== TOKEN) return { status: 401, headers: { 'www-authenticate': 'Basic realm="GitHub"' } };
    const cgi = {
      ...{ GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'owner', REQUEST_METHOD: method },
      ...{ PATH_INFO: pathname, QUERY_STRING: search.slice(1), CONTENT_TYPE: headers['content-type'] },
      ...{ GIT_PROTOCOL: headers['git-protocol'], HTTP_CONTENT_ENCODING: headers['content-encoding'] },
    };
    const options = { env: { ...env, ...cgi }, extendEnv: false, input: body, encoding: 'buffer', reject: false };
    const output = Buffer.from((await execa('git', ['http-backend'], { ...options, stripFinalNewline: false })).stdout);
    const end = output.indexOf('\r\n\r\n');
    const { Status = '200', ...rest } = Object.fromEntries(
      String(output.subarray(0, end))
        .split('\r\n')
        .map((line) => line.split(': ')),
    );
    return { status: Number.parseInt(Status, 10), headers: rest, body: output.subarray(end + 4) };
  }

  function serveRest(method, { pathname, searchParams }, body) {
    const [, name, path] = /^\/api\/v3\/repos\/acme\/([^/]+)(.*)$/.exec(pathname);
    const patternOf = (route) => new RegExp(`^${route.replace(/\{\w+\}/, '([^/]+)')}$`);
    const route = Object.keys(ROUTES).find((route) => patternOf(route).test(`${method} ${path}`));
    if (!route) throw new Error('the mock has no such route');
    const key = decodeURIComponent(patternOf(route).exec(`${method} ${path}`)[1]);
    const [repo, query] = [repos.get(name), Object.fromEntries(searchParams)];
    const described = operation(route.replace(' ', ' /repos/{owner}/{repo}'));
    described.checkRequest(query, body);
    const pull = repo.pulls.find(({ number }) => number === Number(key));
    const [status, result] = ROUTES[route]({ repo, pull, key, query, body });
    if (status === 302) return { status, headers: { location: `${storage.url}/${storage.logs.push(result) - 1}` } };
    const page = paged(result, query);
    return { status, headers: page.headers, body: described.response(status, page.body) };
  }

  const server = await listen(async (request) => {
    const url = new URL(request.url, server.url);
    if (!url.pathname.startsWith('/api/')) return serveGit(request, url);
    if (request.headers.authorization !== `token ${TOKEN}`)
      return { status: 401, body: { message: 'Bad credentials' } };
    const body = request.body.length > 0 ? JSON.parse(request.body) : undefined;
    if (url.pathname !== '/api/graphql') return serveRest(request.method, url, body);
    return { body: await runGraphql(body, { ...fields, markPullRequestReadyForReview }) };
  });

  return {
    server,
    storage,
    board,
    token: TOKEN,
    env: { GITHUB_API_URL: `${server.url}/api/v3`, GITHUB_TOKEN: TOKEN },
    async stop() {
      server.close();
      storage.close();
    },

    /** An empty repository, and what people can do in it. */
    async create() {
      const name = `app-${repos.size}`;
      const [web, bare] = [`${server.url}/acme/${name}`, join(root, 'acme', `${name}.git`)];
      await execa('git', ['init', '--quiet', '--bare', bare], { env, extendEnv: false });
      const repo = mockRepository(web, bare, env);
      repos.set(name, repo);
      const pull = (wanted) => repo.pulls.find(({ number }) => number === wanted);
      return {
        url: `${web}.git`,
        bare,
        state: repo,
        pulls: async () => repo.pulls.map((pull) => ({ ...repo.show(pull), labels: [...pull.labels] })),
        comments: async (number) => pull(number).comments.map(({ body }) => body),
        label: async (name) => repo.labels.add(name),
        issue: async (title, body) => repo.issues.push({ number: repo.nextNumber(), title, body, state: 'open' }),
        open: async (branch, title, base = 'main') =>
          repo.show(repo.open(branch, base, { title, draft: false })).number,
        close: async (number) => Object.assign(pull(number), { state: 'closed' }),
        retarget: async (number, base) => Object.assign(pull(number), { base }),
        merge: async (number) => repo.squash(pull(number), 'Merged by hand'),
        comment: async (number, user, body) => repo.say(pull(number).comments, user, { body }),
        async review(number, user, state, body, onLine) {
          const { id } = repo.say(pull(number).reviews, user, { state, body }, 'submitted_at');
          const place = { pull_request_review_id: id, path: 'app.txt', line: 2 };
          if (onLine) repo.say(pull(number).lineComments, user, { ...place, body: onLine });
        },
        async status(sha, context, state, description) {
          repo.statuses[sha] = [...(repo.statuses[sha] ?? []), { id: repo.nextId(), context, state, description }];
        },
        job: (sha, fields) => repo.jobs.push({ id: repo.nextId(), sha, run: 1, workflow: 1, ...fields }),
      };
    },
  };
}
