import { UserError } from '../core/errors.ts';
import { forgeSettings } from '../core/forge/settings.ts';
import type { Site } from '../core/forge/sites.ts';
import { Origin, type OriginAccess } from '../git/origin.ts';
import { absentOn, openApi } from './api.ts';
import { checksOf } from './checks.ts';
import { ISSUE, PULL, type RawPull, REPO } from './dialect.ts';
import type { Forge, Issue } from './forge.ts';
import { giteaDialect } from './gitea.ts';
import { githubDialect } from './github.ts';
import { merge } from './merge.ts';
import { publish } from './publish.ts';
import { clipped, Pulls } from './pulls.ts';
import { commentOnce, remarksOn } from './remarks.ts';

interface RawIssue extends Pick<RawPull, 'number' | 'html_url' | 'title' | 'body' | 'state'> {
  labels: ({ name: string } | string)[] | null;
  pull_request?: unknown;
}

const issueOf = ({ number, html_url, title, body, state, labels }: RawIssue): Issue => ({
  number,
  url: html_url,
  title,
  body: body ?? '',
  state: state === 'open' ? 'open' : 'closed',
  labels: (labels ?? []).map((label) => (typeof label === 'string' ? label : label.name)),
});

/** A repository on GitHub, Gitea or Forgejo. */
export async function hostedForge({
  site,
  token,
  ...access
}: Omit<OriginAccess, 'timeoutMs'> & { site: Site; token: string }): Promise<Forge> {
  const { env, remote } = access;
  const { owner, repo } = remote;
  const timeoutMs = Math.ceil(forgeSettings.timeout.read(env) * 1000);
  const api = await openApi(site, token, env, timeoutMs, { owner, repo });
  const dialect = site.backend === 'github' ? githubDialect(api, owner) : giteaDialect(api);
  const isSameServer = remote.site && new URL(remote.site).origin === new URL(site.web).origin;
  const origin = new Origin({ ...access, timeoutMs, token: isSameServer ? token : undefined });
  const pulls = new Pulls(api, dialect);

  return {
    backend: site.backend,
    remote: { name: access.name, url: remote.url },

    async tip(branch) {
      const commit = await origin.peek(branch);
      if (commit) await origin.fetch(commit);
      return commit;
    },

    publish: (publication) => publish(pulls, origin, publication),
    pull: async (ref) => pulls.read(await pulls.get(ref)),
    fetchHead: ({ headSha }) => origin.fetch(headSha),
    merge: (pull, squash) => merge(pulls, origin, pull, squash),
    checks: (headSha) => checksOf(api, dialect, headSha),
    remarks: async (pull) => remarksOn(api, dialect, await pulls.numberOf(pull)),
    comment: async (pull, key, text) => commentOnce(api, await pulls.numberOf(pull), key, clipped(text)),

    async markReady(pull) {
      const raw = await pulls.get(pull);
      if (pulls.read(raw).draft) await dialect.markReady(raw);
    },

    async close(pull) {
      await api.call(`PATCH ${PULL}`, { number: await pulls.numberOf(pull), state: 'closed' });
    },

    async issue(number) {
      const raw = await api.call<RawIssue>(`GET ${ISSUE}`, { number }).catch(absentOn(404, 410));
      if (!raw)
        throw new UserError(`${owner}/${repo} has no issue #${number} that the token may read. Check the number.`);
      if (raw.pull_request)
        throw new UserError(`#${number} is a pull request, not an issue. Take it over with "e3d-pilot ideas adopt".`);
      return issueOf(raw);
    },

    async issues(limit) {
      const query = { state: 'all', ...dialect.issueFilter };
      const keep = ({ pull_request }: RawIssue): boolean => !pull_request;
      return (await api.list(`GET ${REPO}/issues`, query, { limit, keep })).map(issueOf);
    },

    pulls: async (limit) =>
      (await api.list<RawPull>(`GET ${REPO}/pulls`, { state: 'all' }, { limit })).map((raw) => pulls.read(raw)),

    fileUrl(commit, path) {
      // A bare parenthesis would end a Markdown link.
      const steps = path
        .split('/')
        .map((step) => encodeURIComponent(step).replaceAll('(', '%28').replaceAll(')', '%29'));
      return [site.web, owner, repo, dialect.filePath, commit, ...steps].join('/');
    },
  };
}
