import { type Api, absentOn } from './api.ts';
import { jobLog } from './checks.ts';
import { type Dialect, ISSUE, type LineComment, PULL, type RawPull, REPO } from './dialect.ts';

/** A draft is a pull request whose title starts like this. */
const WIP = /^(?:(?:WIP:|\[WIP\])\s*)+/i;

interface GiteaLineComment extends LineComment {
  position: number;
  original_position: number;
  resolver: unknown;
}

/** Gitea's Actions report as commit statuses, each of which links to its job's page. */
async function jobAt(api: Api, page: string, head_sha: string): Promise<number | undefined> {
  const runs = await api.list<{ id: number }>(`GET ${REPO}/actions/runs`, { head_sha }, { field: 'workflow_runs' });
  const jobs = runs.map(({ id }) =>
    api.list<{ id: number; html_url: string }>(`GET ${REPO}/actions/runs/{id}/jobs`, { id }, { field: 'jobs' }),
  );
  return (await Promise.all(jobs)).flat().find(({ html_url }) => html_url.endsWith(page))?.id;
}

export function giteaDialect(api: Api): Dialect {
  return {
    issueFilter: { type: 'issues' },
    filePath: 'src/commit',
    checkRuns: async () => [],

    // Once a branch is deleted, only the label still has its name.
    particulars: ({ head, title, draft }) => ({
      branch: head.label,
      title: title.replace(WIP, ''),
      draft: draft ?? WIP.test(title),
    }),

    async pullsFrom(branch, base) {
      const first = await api.call<RawPull>(`GET ${REPO}/pulls/{base}/{branch}`, { base, branch }).catch(absentOn(404));
      if (first?.state === 'open') return [first];
      // That finds only the oldest, and none that has been given another base.
      return [...(await api.list<RawPull>(`GET ${REPO}/pulls`, { state: 'open' })), ...(first ? [first] : [])];
    },

    create: ({ branch, base, title, body, draft }) =>
      api.call(`POST ${REPO}/pulls`, { head: branch, base, title: draft ? `WIP: ${title}` : title, body }),

    async addLabels(number, labels) {
      return (await api.call<{ name: string }[]>(`POST ${ISSUE}/labels`, { number, labels })).map(({ name }) => name);
    },

    async markReady({ number, title }) {
      await api.call(`PATCH ${ISSUE}`, { number, title: title.replace(WIP, '') });
    },

    async squash(number, { headSha, title, message }) {
      const merge = { Do: 'squash', head_commit_id: headSha, MergeTitleField: title, MergeMessageField: message };
      await api.call(`POST ${PULL}/merge`, { number, ...merge });
      return undefined;
    },

    async statusLog({ target_url }, headSha) {
      if (!target_url?.includes('/actions/runs/')) return undefined;
      const job = await jobAt(api, target_url, headSha).catch(() => undefined);
      return job === undefined ? undefined : jobLog(api, job);
    },

    async lineComments(number, reviews) {
      const lists = reviews
        .filter(({ comments_count }) => comments_count)
        .map(({ id }) => api.call<GiteaLineComment[]>(`GET ${PULL}/reviews/{id}/comments`, { number, id }));
      return (await Promise.all(lists))
        .flat()
        .filter(({ resolver }) => !resolver)
        .map((comment) => ({ ...comment, line: comment.position || comment.original_position }));
    },
  };
}
