import { type Api, ApiError, absentOn } from './api.ts';
import { jobLog, latest, stateOf, summaryOf } from './checks.ts';
import { type Dialect, ISSUE, type LineComment, PULL, type RawPull, REPO } from './dialect.ts';
import type { Check } from './forge.ts';

interface CheckRun {
  id: number;
  name: string;
  conclusion: string | null;
  html_url: string | null;
  app?: { slug?: string } | null;
  check_suite?: { id: number } | null;
  output?: { title: string | null; summary: string | null; text: string | null };
}

interface WorkflowRun {
  id: number;
  workflow_id: number;
  event: string;
  check_suite_id?: number;
}

const ACTIONS = 'github-actions';
const workflowOf = ({ workflow_id, event }: WorkflowRun): string => `${workflow_id} ${event}`;

const workflowRuns = (api: Api, head_sha: string): Promise<WorkflowRun[]> =>
  api.list(`GET ${REPO}/actions/runs`, { head_sha }, { field: 'workflow_runs' });

async function actionsJobs(api: Api, headSha: string): Promise<CheckRun[]> {
  const jobs = latest(await workflowRuns(api, headSha), workflowOf).map(({ id }) =>
    api.list<CheckRun>(`GET ${REPO}/actions/runs/{id}/jobs`, { id }, { field: 'jobs' }),
  );
  return (await Promise.all(jobs)).flat().map((job) => ({ ...job, app: { slug: ACTIONS } }));
}

async function latestRuns(api: Api, headSha: string): Promise<CheckRun[]> {
  const runs = await api
    .list<CheckRun>(`GET ${REPO}/commits/{headSha}/check-runs`, { headSha }, { field: 'check_runs' })
    .catch(absentOn(403));
  // A fine-grained token may not read the checks of a private repository, but it may read its Actions.
  if (!runs) return actionsJobs(api, headSha);
  // Two runs of one name are a second try only within one workflow. Across two, a pass must not hide a failure.
  const repeats = new Set(runs.map(({ name }) => name)).size < runs.length;
  const workflows = (repeats && (await workflowRuns(api, headSha).catch(absentOn(403, 404)))) || [];
  const bySuite = new Map(workflows.map((run) => [run.check_suite_id, workflowOf(run)]));
  return latest(runs, ({ app, check_suite, name }) => `${app?.slug} ${bySuite.get(check_suite?.id)} ${name}`);
}

const READY =
  'mutation($id: ID!) { markPullRequestReadyForReview(input: { pullRequestId: $id }) { clientMutationId } }';

export function githubDialect(api: Api, owner: string): Dialect {
  return {
    issueFilter: {},
    filePath: 'blob',
    particulars: () => ({}),
    statusLog: async () => undefined,
    pullsFrom: (branch) => api.list(`GET ${REPO}/pulls`, { state: 'all', head: `${owner}:${branch}` }),

    create({ branch, base, title, body, draft }) {
      const open = (draft: boolean) =>
        api.call<RawPull>(`POST ${REPO}/pulls`, { head: branch, base, title, body, draft });
      return open(draft).catch((error) => {
        if (draft && error instanceof ApiError && /draft pull requests are not supported/i.test(error.said))
          return open(false);
        throw error;
      });
    },

    async addLabels(number, names) {
      // GitHub would create a label that does not exist, misspelt or not.
      const found = await Promise.all(
        names.map((name) => api.call<{ name: string }>(`GET ${REPO}/labels/{name}`, { name }).catch(absentOn(404))),
      );
      const labels = found.flatMap((label) => label?.name ?? []);
      if (labels.length > 0) await api.call(`POST ${ISSUE}/labels`, { number, labels });
      return labels;
    },

    async markReady({ node_id }) {
      await api.graphql(READY, { id: node_id });
    },

    async squash(number, { headSha, title, message }) {
      const merge = { number, merge_method: 'squash', sha: headSha, commit_title: title, commit_message: message };
      return (await api.call<{ sha: string }>(`PUT ${PULL}/merge`, merge)).sha;
    },

    checkRuns: async (headSha) =>
      (await latestRuns(api, headSha)).map(
        ({ id, name, conclusion, app, output, html_url }): Check => ({
          name,
          state: stateOf(conclusion),
          log: async () =>
            (app?.slug === ACTIONS && (await jobLog(api, id))) ||
            summaryOf(output?.title, output?.summary, output?.text, html_url),
        }),
      ),

    async lineComments(number) {
      const comments = await api.list<LineComment & { original_line?: number }>(`GET ${PULL}/comments`, { number });
      return comments.map((comment) => ({ ...comment, line: comment.line ?? comment.original_line }));
    },
  };
}
