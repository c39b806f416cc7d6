import { UserError } from '../core/errors.ts';
import type { TargetRecord } from '../core/fleet/ideas.ts';
import { openRequests, pullIn, pullName } from '../core/ideas/pull.ts';
import type { LedgerEvent } from '../core/ideas/types.ts';
import { fenced, head, paragraphs } from '../core/text.ts';
import { targetRef } from '../fleet/close.ts';
import { openMember } from '../fleet/file.ts';
import { fleetRequestOf, subjectOf } from '../fleet/jobs.ts';
import { memberJobs } from '../fleet/offspring.ts';
import type { Part } from '../fleet/parts.ts';
import { ask } from '../git/git.ts';
import type { Following } from '../jobs/follow.ts';
import type { Job } from '../jobs/job.ts';
import { ledgerOf } from '../jobs/workspace.ts';
import { requireUnpaused, STATE_FOLDER } from '../ledger/layout.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { requireApproval } from '../pipeline/request.ts';
import { liveRun, pausedRun } from '../pipeline/runs.ts';
import { NO_CHANGE } from '../pipeline/stages.ts';
import type { Waiting } from '../pipeline/standing.ts';
import type { Context } from './context.ts';
import { decideIdea } from './decisions.ts';
import { openCase } from './gate.ts';
import type { ImplementResult } from './implementation.ts';
import { attachJob } from './jobs.ts';
import { whyUnsigned } from './unattended.ts';

/** For the diffs of all other targets together. */
const BACKGROUND_CHARS = 60_000;

const isPublished = (member?: IdeaHistory): member is IdeaHistory =>
  member !== undefined && member.idea.status !== 'closed' && pullIn(member.events) !== undefined;

/** What the other targets have really built, so that this one fits it. Only models see this: it goes in no ledger. */
async function backgroundFrom({ env }: Context, others: Part[]): Promise<string | undefined> {
  const changes = others.map(async (part) => {
    const member = await part.member().catch(() => undefined);
    const pull = isPublished(member) && pullIn(member.events);
    const from = member?.idea.outcomes.find(({ status }) => status === 'succeeded')?.targets?.[0]?.actual_start_sha;
    if (!pull || !from) return undefined;
    const { git } = await openMember(part.root, env);
    const range = ['--end-of-options', from, pull.head_sha, '--', '.', `:(exclude)${STATE_FOLDER}`];
    const patch = await ask(git, ['diff-tree', '-r', '-p', '--stat', ...range]).catch(() => undefined);
    const text = head(patch ?? 'Its commits are not on this machine.', Math.floor(BACKGROUND_CHARS / others.length));
    return `## ${part.name}: ${pullName(pull)}\n\n${fenced(text, 'diff')}`;
  });
  return paragraphs(...(await Promise.all(changes))).trim() || undefined;
}

/** Starts whatever the target is due, on the strength of the fleet's approval. */
async function start(
  context: Context,
  job: Job,
  part: Part,
  whole: Awaited<ReturnType<typeof subjectOf>>,
): Promise<void> {
  const { ideaId, actor, revision, stopBefore } = fleetRequestOf(job);
  const member = await part.member();
  const isForThis = ({ targets = [] }: LedgerEvent): boolean =>
    targets.length === 0 || targets.some(({ repo }) => repo === part.repo);
  const requests = openRequests(whole.events).filter(isForThis);
  if (isPublished(member) && requests.length === 0) return;
  if (revision && !isPublished(member)) throw new UserError('Its pull request has been closed.');
  await requireApproval(job);
  requireUnpaused(ledgerOf(job).repo, 'fleet');

  const repo = part.root;
  const approver = whole.idea.implementation_approval?.actor;
  const approval = { repo, actor: approver ?? actor, note: `approved as a part of ${ideaId}` };
  const others = whole.parts.filter((other) => other !== part);
  const run = { stopBefore, background: await backgroundFrom(context, others) };
  if (!isPublished(member)) {
    const { idea_id: id } = await part.memberToBuild(actor);
    await decideIdea(context, 'approve', { ...approval, ...run, id, digest: part.digestFor(), implement: true });
    return;
  }
  const at = { repo, id: member.idea.idea_id, digest: part.digestFor(member.idea) };
  for (const { note, actor, timestamp } of requests) {
    const isPassedOn = member.events.some(
      (event) => event.event === 'changes_requested' && event.note === note && event.timestamp >= timestamp,
    );
    if (!isPassedOn) await decideIdea(context, 'request-changes', { ...at, note, actor });
  }
  if ((await openCase(context, at)).idea.status !== 'changes_requested') return;
  await decideIdea(context, 'approve', { ...approval, ...at });
  const unsigned = whyUnsigned(await openCase(context, at));
  if (unsigned) throw new UserError(unsigned);
  await decideIdea(context, 'implement', { ...at, ...run, actor });
}

/** Reads the target's standing from its member, so that what a person has done there meanwhile counts. */
function recordOf(job: Job, member: IdeaHistory, ranHere: boolean): TargetRecord & { waiting?: Waiting } {
  const member_idea_id = member.idea.idea_id;
  const paused = pausedRun(job.home, member);
  if (paused) {
    const { waiting } = paused.outcome<ImplementResult>()?.result ?? {};
    return { status: 'waiting', member_idea_id, run_id: paused.id, waiting };
  }
  const runs = member.idea.outcomes.filter(({ type }) => type === 'implementation');
  const [last, good] = [runs.at(-1), runs.findLast(({ status }) => status === 'succeeded')];
  const reason = last?.targets?.[0]?.failure?.reason ?? String(last?.failure_reason ?? `it is ${member.idea.status}`);
  const hasFailed = ranHere && last !== good;
  const unchanged = (hasFailed && reason.startsWith(NO_CHANGE)) || undefined;
  if (isPublished(member) && member.idea.status !== 'implementing' && (!hasFailed || unchanged)) {
    const { actual_start_sha, commit_shas, ...run } = good?.targets?.[0] ?? {};
    // A revision that left this target alone made none of its commits.
    const made =
      fleetRequestOf(job).revision && (!ranHere || unchanged) ? undefined : { actual_start_sha, commit_shas };
    return { ...run, ...made, status: 'succeeded', member_idea_id, unchanged };
  }
  return { failure: { stage: 'start', reason }, ...last?.targets?.[0], status: 'failed', member_idea_id };
}

async function build(context: Context, job: Job, part: Part, whole: Awaited<ReturnType<typeof subjectOf>>) {
  const made = memberJobs(job);
  const own = (): Job[] => made.jobs().filter(({ record }) => record.repo === part.root);
  const join = async (): Promise<boolean> => {
    const member = await part.member();
    const live = member && liveRun(job.home, member);
    if (live) made.note(live);
    return own().length > 0 || Boolean(member && pausedRun(job.home, member));
  };
  if (!(await join())) {
    // Another request for the same run may have come first.
    await start(context, job, part, whole).then(join, async (error) => {
      if (!(await join())) throw error;
    });
  }
  const onProgress: Following['onProgress'] = ({ key, heading, ...progress }) =>
    job.report({ ...progress, key: `${part.name} ${key}`, heading: heading && `${part.name}: ${heading}` });
  const began = Date.now() - 2000;
  for (const { id } of own())
    await attachJob(context, id, { onProgress: (progress) => progress.at > began && onProgress(progress) });
  const member = await part.member();
  if (!member) throw new UserError('Its ledger no longer has the idea. Pop your stash, or switch back to its branch.');
  return recordOf(job, member, own().length > 0);
}

/** Brings one target as far as it can go, and returns its status. Called again, it takes up the run that it began. */
export async function buildTarget(context: Context, job: Job, index: number): Promise<string> {
  const whole = await subjectOf(job);
  const part = whole.parts[index] as Part;
  const record = await build(context, job, part, whole).catch((error): TargetRecord => {
    if (!(error instanceof UserError)) throw error;
    return { status: 'failed', failure: { stage: 'start', reason: job.redact(part.explain(error.message)) } };
  });
  job.writeJson(targetRef(index), record, true);
  return record.status as string;
}
