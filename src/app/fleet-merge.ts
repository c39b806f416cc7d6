import { UserError } from '../core/errors.ts';
import { approvedPulls, headsOf, pullAt, pullsOf } from '../core/fleet/ideas.ts';
import { drift, type KnownPull, type PullTarget, pullName, shortSha } from '../core/ideas/pull.ts';
import { oneLine } from '../core/text.ts';
import { mergeOf, type Part } from '../fleet/parts.ts';
import { isMergeSigned } from '../ledger/identity.ts';
import { liveMerge } from '../pipeline/runs.ts';
import type { Context } from './context.ts';
import { atPart, type FleetCase, prepareFleetJob, withFleetCase } from './fleet-case.ts';
import { asItStands, type DecisionResult, type GateOptions, passGate, tryGate } from './gate.ts';

export interface FleetMergeOptions extends GateOptions {
  /** The heads that the person reviewed, with commas between. Needed for each that has moved since it was recorded. */
  headSha?: string;
  /** The base that they saw each target compared with, in order and with commas between. */
  base?: string;
}

function headsIn({ headSha }: FleetMergeOptions): string[] {
  const heads = headSha?.split(',').map((sha) => sha.trim().toLowerCase()) ?? [];
  if (heads.some((sha) => !/^[0-9a-f]{7,64}$/.test(sha)))
    throw new UserError('--head-sha needs at least 7 hex digits of each commit, with commas between.');
  return heads;
}

function requireHeads(pulls: PullTarget[], heads: string[]): void {
  const stray = heads.find((sha) => !pulls.some(({ head_sha }) => head_sha.startsWith(sha)));
  if (stray) throw new UserError(`${stray} is the head of none of its pull requests. Review them again.`);
}

function requireBases(pulls: PullTarget[], seen: string | undefined): void {
  const bases = pulls.map(({ base_branch }) => base_branch).join();
  if (bases !== (seen ?? bases)) throw new UserError(`Its bases are now ${bases}. Review them again.`);
}

/** The target's pull request if it is as the person saw it, and the step that warns of its faults and takes it out of draft. */
async function reviewed({ context, events }: FleetCase, part: Part, heads: string[]) {
  const { member, pull: known } = await part.published();
  const merged = mergeOf(member.idea);
  if (merged) {
    const { publishedSha, ...pull } = known;
    return { target: { ...pull, head_sha: merged.head_sha } };
  }
  if (member.idea.status === 'implementing')
    throw new UserError('A run is working on its pull request. Wait for that.');
  const { forge, pull, target, checks } = await part.sight(known);
  if (pull.state === 'closed')
    throw new UserError(`${pullName(known)} has been closed. Reopen it, or merge the others singly.`);
  const recorded = pullAt(events, part.repo) as KnownPull;
  const moved =
    pull.state === 'open' && !heads.some((sha) => target.head_sha.startsWith(sha)) && drift(recorded, target);
  if (moved) {
    throw new UserError(
      `${pullName(known)} is not as it was last seen: ${moved}. Review it, then pass --head-sha ${shortSha(target.head_sha)}.`,
    );
  }
  const ready = async (): Promise<void> => {
    if (target.head_sha !== (known.publishedSha ?? recorded.publishedSha))
      context.say(`${part.name}: no run has verified or reviewed ${shortSha(target.head_sha)}.`);
    const failed = checks.filter(({ state }) => state === 'failed').map(({ name }) => name);
    if (failed.length > 0) context.say(`${part.name}: these checks have failed: ${oneLine(failed.join(', '))}.`);
    if (pull.draft && pull.state === 'open') await forge.markReady(pull);
  };
  return { target, ready };
}

/** The second gate. The approval holds for one head and base in every target. */
export function approveFleetMerge(
  context: Context,
  options: FleetMergeOptions,
): Promise<DecisionResult & { targets: PullTarget[] }> {
  const heads = headsIn(options);
  return withFleetCase(context, options, async (subject) => {
    const known = pullsOf(subject);
    const wish = { signal: 'approve-merge', seen: headsOf(known) } as const;
    tryGate(subject, { ...wish, pulls: known });
    const found = await Promise.all(subject.parts.map((part) => atPart(part, () => reviewed(subject, part, heads))));
    const targets = found.map(({ target }) => target);
    requireHeads(targets, heads);
    requireBases(targets, options.base);
    await Promise.all(found.map(({ ready }) => ready?.()));
    return { ...(await passGate(subject, { ...wish, pulls: targets })), targets };
  });
}

export async function startMerge(subject: FleetCase, heads: string[] = [], bases?: string): Promise<DecisionResult> {
  const { context, idea, gate } = subject;
  const live = liveMerge(gate.home, idea.idea_id);
  if (live) return { ...asItStands(subject), job_id: live.id };
  const pulls = approvedPulls(idea);
  return passGate(subject, { signal: 'merge', pulls }, () => {
    requireHeads(pulls, heads);
    requireBases(pulls, bases);
    const { actor = '', approved_at: at = '' } = idea.merge_approval ?? {};
    if (!isMergeSigned(subject, gate.signer))
      context.say(
        `The merge approval by ${actor} is not signed by this home folder. It is honoured because you asked for this merge.`,
      );
    return prepareFleetJob(subject, 'fleetMerge', { approved: { pulls, actor, at } });
  });
}

/** Starts the merge of what was approved, or of what is left of it. */
export const mergeFleetIdea = (context: Context, options: FleetMergeOptions): Promise<DecisionResult> =>
  withFleetCase(context, options, (subject) => startMerge(subject, headsIn(options), options.base));
