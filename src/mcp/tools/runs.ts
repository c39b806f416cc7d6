import * as z from 'zod';
import { type Confirm, cancelFor, discoverFor, executeFor, implementFor, showPlan } from '../../app/caller-runs.ts';
import { jobStatus } from '../../app/job-status.ts';
import { FOCUSES } from '../../core/discovery/types.ts';
import { UserError } from '../../core/errors.ts';
import { count, paragraphs } from '../../core/text.ts';
import { consent, quotedText } from '../person.ts';
import { amount, type Call, maybeAmount, maybeText, repoTool, text, texts, words } from '../tool.ts';
import { idea_id, run_id } from './shapes.ts';

const jobShape = z.object({
  job_id: text,
  run_id: text,
  state: text,
  label: text,
  repo: text,
  warnings: texts,
  check_with: text,
});

async function startedJob({ context, notices }: Call, repo: string, jobId: string): Promise<z.input<typeof jobShape>> {
  const status = await jobStatus(context, { repo, jobId });
  return { ...status, warnings: notices.splice(0), check_with: 'e3d_pilot_job_status' };
}

const confirmer =
  (call: Call): Confirm =>
  async (question, unapproved, command) => {
    const reply = await consent(call, 'Go ahead', paragraphs(question, ...unapproved.map(quotedText)));
    if (reply.answer === 'no') throw new UserError('The person declined, so nothing was started.');
    if (reply.answer === 'unasked') {
      throw new UserError(
        `This would follow instructions that the idea's approval does not cover, such as a change request or an edited spec, so it needs the person. ${reply.why} They can run: ${command}`,
      );
    }
  };

const start = repoTool({
  name: 'e3d_pilot_start',
  title: 'Discover or ideate',
  description:
    'Starts a job in which models read the repository: "discover" writes findings, and "ideate" turns a run\'s findings into proposed ideas. No code is changed.',
  effect: 'spends',
  input: {
    stage: z.enum(['discover', 'ideate']),
    run_id: run_id.optional().describe('Default: a new run for discover, and the latest for ideate.'),
    focus: z.enum(FOCUSES).optional(),
  },
  output: jobShape,
  async run({ run_id: runId, ...input }, call) {
    return startedJob(call, input.repo, await discoverFor(call.context, { ...input, runId, actor: call.actor }));
  },
});

const implement = repoTool({
  name: 'e3d_pilot_implement',
  title: "Draft an approved idea's spec",
  description:
    'Starts a job that drafts and negotiates the spec of an idea which the person has approved. It always pauses before any code is written; e3d_pilot_code_plan then shows the plan.',
  effect: 'spends',
  input: { idea_id },
  output: jobShape,
  async run({ repo, idea_id: id }, call) {
    return startedJob(call, repo, await implementFor(call.context, { repo, id, actor: call.actor }, confirmer(call)));
  },
});

const plan = repoTool({
  name: 'e3d_pilot_code_plan',
  title: "Show a paused run's plan",
  description:
    'Lists each phase of a paused implementation with its model, files and checks, and returns the token that e3d_pilot_execute needs. Show the plan to the person.',
  effect: 'reads',
  input: { idea_id, run_id: run_id.optional().describe("Default: the idea's latest.") },
  output: z.object({
    idea_id: text,
    run_id: text,
    paused_before: maybeText,
    plan_token: text,
    expires_in_sec: amount,
    phases: z.array(
      z.object({ phase: amount, provider: text, model: maybeText, title: text, touches: texts, verify: texts }),
    ),
    verify: texts,
    warnings: texts,
    preflight: z.object({ ok: z.boolean(), output: text }),
    protected_paths: texts,
    max_diff_files: maybeAmount,
    max_diff_lines: maybeAmount,
    credit_impact: text,
  }),
  async run({ repo, idea_id: id, run_id: runId }, { context }) {
    const { plan, token, expiresInSeconds, hold, problem } = await showPlan(context, { repo, id, runId });
    return {
      ...plan,
      plan_token: token,
      expires_in_sec: expiresInSeconds,
      warnings: plan.agreed
        ? []
        : ['The spec has been edited, so the person must confirm it and the reviewers judge it again.'],
      preflight: { ok: !problem, output: problem ?? 'Its providers are ready, and it is within the caps on phases.' },
      max_diff_files: plan.max_diff_files ?? null,
      max_diff_lines: plan.max_diff_lines ?? null,
      credit_impact: `Executing spends an estimated ${count(hold.calls, 'model call')} and ${hold.tokens} tokens.`,
    };
  },
});

const execute = repoTool({
  name: 'e3d_pilot_execute',
  title: 'Carry out a plan',
  description:
    'Has agents write the planned code in a separate worktree, then verifies and reviews it, and leaves a draft pull request or a review branch. It never merges. Call it only once the person has seen the plan.',
  effect: 'codes',
  input: { idea_id, plan_token: words(100).describe('From e3d_pilot_code_plan. It works once.') },
  output: jobShape,
  async run({ repo, idea_id: id, plan_token: token }, call) {
    const request = { repo, id, token, actor: call.actor };
    return startedJob(call, repo, await executeFor(call.context, request, confirmer(call)));
  },
});

const cancel = repoTool({
  name: 'e3d_pilot_cancel_paused',
  title: 'Cancel a paused run',
  description:
    'Ends an implementation that is paused, so that the idea can be implemented afresh. The reason is recorded, and does not steer the next draft.',
  effect: 'stops',
  input: { idea_id, reason: words(500) },
  output: z.object({ idea_id: text, run_id: text, outcome: z.literal('cancelled') }),
  async run({ repo, idea_id: id, reason }, { context, actor }) {
    return { ...(await cancelFor(context, { repo, id, actor }, reason)), outcome: 'cancelled' } as const;
  },
});

export const runTools = [start, implement, plan, execute, cancel];
