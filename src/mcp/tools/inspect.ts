import * as z from 'zod';
import { checkConfig } from '../../app/caller-jobs.ts';
import { JOB_STATES, type JobStatus, jobStatus } from '../../app/job-status.ts';
import {
  ARTIFACT_NAMES,
  artifactsOf,
  manifestRows,
  readArtifact,
  requireRunFolder,
} from '../../app/named-artifacts.ts';
import { amount, maybeAmount, maybeText, repoTool, text, texts, words } from '../tool.ts';
import { run_id } from './shapes.ts';

/** Clients give up on a call after a minute. */
const LONGEST_WAIT_SECONDS = 55;

const configCheck = repoTool({
  name: 'e3d_pilot_config_check',
  title: "Check a repository's config",
  description: 'Checks .e3d-pilot/config.json, and says what would keep the pipeline from running here.',
  effect: 'reads',
  input: {},
  output: z.object({
    repo: text,
    valid: z.boolean(),
    message: text,
    warnings: texts,
    execute_backend: maybeText,
    e3d_code: z.object({ needed: z.boolean(), found: z.boolean(), path: maybeText }),
    ready_to_execute: z.boolean(),
  }),
  run: async ({ repo }, { context }) => ({
    repo,
    ...(await checkConfig(context, repo)),
    // The executor is built in.
    e3d_code: { needed: false, found: false, path: null },
  }),
});

function nextAction({ state, kind, paused_before, last_completed_stage, idea_id }: JobStatus): string {
  if (state === 'running') return 'Call this again, with wait_seconds.';
  if (kind === 'autopilot') return 'See e3d_autopilot_status.';
  if (paused_before === 'execute')
    return 'Show the person e3d_pilot_code_plan. Then e3d_pilot_execute, or e3d_pilot_cancel_paused.';
  if (state === 'waiting_for_human')
    return `Tell the person the reason. They can go on with "e3d-pilot ideas resume ${idea_id}", or have you call e3d_pilot_cancel_paused.`;
  if (state === 'cancelled') return 'None. It was cancelled, and the log is only history.';
  if (state !== 'succeeded') return 'Tell the person the failure_detail.';
  if (kind === 'implement') return 'The person reviews the result, and merges it at a terminal. No tool can.';
  return last_completed_stage === 'discover'
    ? 'Read its findings with e3d_pilot_artifact, or call e3d_pilot_start with "ideate".'
    : 'See e3d_ideas_list.';
}

const status = repoTool({
  name: 'e3d_pilot_job_status',
  title: "Check a job's progress",
  description:
    "Returns a job's state, the end of its log and what to do next. With no id: the repository's latest job.",
  effect: 'reads',
  input: {
    job_id: words(200).optional(),
    run_id: run_id.optional(),
    tail_lines: z.int().min(1).max(200).default(40),
    wait_seconds: z
      .number()
      .min(0)
      .max(60)
      .default(0)
      .describe('Wait up to this long for a running job to end or pause.'),
  },
  output: z.object({
    job_id: text,
    repo: text,
    kind: text,
    label: text,
    state: z.enum(JOB_STATES),
    reason: maybeText,
    run_id: text,
    idea_id: maybeText,
    exit_code: maybeAmount,
    started_at: text,
    finished_at: maybeText,
    elapsed_sec: amount,
    last_completed_stage: maybeText,
    paused_before: maybeText,
    failure_detail: maybeText,
    branch: maybeText,
    pr_url: maybeText,
    warnings: texts,
    artifacts: texts,
    log_tail: texts,
    next_action: text,
  }),
  async run({ repo, job_id: jobId, run_id: runId, tail_lines: tailLines, wait_seconds }, { context, cancelled, gone }) {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), Math.min(wait_seconds, LONGEST_WAIT_SECONDS) * 1000);
    const until = wait_seconds > 0 ? AbortSignal.any([late.signal, cancelled, gone]) : undefined;
    const job = await jobStatus(context, { repo, jobId, runId }, { tailLines, until }).finally(() =>
      clearTimeout(timer),
    );
    return { ...job, next_action: nextAction(job) };
  },
});

const artifact = repoTool({
  name: 'e3d_pilot_artifact',
  title: "Read one of a run's files",
  description: 'Returns a file that a run wrote, such as its spec, review or diff. The name "list" says which it has.',
  effect: 'reads',
  input: {
    run_id,
    name: z.enum(['list', ...ARTIFACT_NAMES]),
    phase: z.int().min(1).optional().describe('For phase-summary.'),
    max_bytes: z.int().min(1).default(20_000).describe('At most 100000 are returned.'),
  },
  output: z.object({
    run_id: text,
    name: text,
    bytes_total: amount.optional(),
    truncated: z.boolean().optional(),
    content: text.optional(),
    artifacts: texts.optional(),
    phases: z.array(z.record(text, text)).optional(),
  }),
  run({ repo, run_id, name, phase, max_bytes }, { context }) {
    const run = { repo, runId: run_id };
    requireRunFolder(run);
    if (name === 'list') return { run_id, name, artifacts: artifactsOf(run) };
    const file = readArtifact(context, run, { name, phase, maxBytes: Math.min(max_bytes, 100_000) });
    return { run_id, name, ...file, phases: name === 'manifest' ? manifestRows(file.content) : undefined };
  },
  text: ({ artifacts, content = '', truncated, bytes_total }) =>
    artifacts?.join('\n') ?? `${content}${truncated ? `\n[cut off; it has ${bytes_total} bytes]` : ''}`,
});

export const inspectionTools = [configCheck, status, artifact];
