import type { Config } from '../config.ts';
import { type Candidate, candidateSchema } from '../ideas/candidate.ts';
import type { Pin } from '../ideas/decision.ts';
import type { Status } from '../ideas/lifecycle.ts';
import { drift, type KnownPull, type PullTarget, pullIn } from '../ideas/pull.ts';
import type { Idea, LedgerEvent, Outcome } from '../ideas/types.ts';
import type { JobInput } from '../job.ts';
import type { PipelineRequest } from '../run.ts';
import { paragraphs } from '../text.ts';
import { lastName } from './batch.ts';
import { nameIn } from './names.ts';

/** `request.json` of a job that implements or merges a fleet's idea. */
export interface FleetRequest extends Pick<PipelineRequest, 'ideaId' | 'digest' | 'actor'>, Pick<Config, 'tracking'> {
  /** The fleet's repositories when the job began. */
  repos: string[];
  /** Set when open pull requests are being changed. */
  revision?: { restore: Status };
  stopBefore?: string;
  /** For a merge: the heads that were approved, and by whom. */
  approved?: { pulls: PullTarget[]; actor: string; at: string };
}

export interface FleetJobInput extends JobInput {
  /** The targets' names, in order. */
  targets: string[];
  keepGoing?: boolean;
}

export type TargetRecord = NonNullable<Outcome['targets']>[number] & {
  /** The idea in the target's own ledger. */
  member_idea_id?: string;
  merge_sha?: string | null;
  /** The change request needed nothing here. */
  unchanged?: boolean;
};

export const roleAt = (index: number): string => (index === 0 ? 'primary' : 'secondary');

/** Empty unless an approval has pinned every target. */
export function pinsOf({ implementation: { targets } }: Idea): Pin[] {
  const isPin = (target: unknown): target is Pin =>
    ['path', 'base_sha'].every((field) => typeof (target as Record<string, unknown> | null)?.[field] === 'string');
  return targets.every(isPin) ? targets : [];
}

/** The paths of its targets in order, as the ledger spells them. */
export function targetsOf(idea: Idea): string[] {
  const built = idea.outcomes
    .findLast(({ type }) => type === 'implementation')
    ?.targets?.flatMap(({ repo }) => repo ?? []);
  return [pinsOf(idea).map(({ path }) => path), built ?? []].find((paths) => paths.length > 0) ?? idea.repos;
}

/** One target's pull request at the last head that the fleet's ledger has, even if the run failed at another target. */
export function pullAt(events: LedgerEvent[], repo: string): KnownPull | undefined {
  return pullIn(
    events.map((event): LedgerEvent => {
      const built = event.outcome?.type === 'implementation' ? event.outcome.targets : undefined;
      const own = built?.find((target) => target.repo === repo && target.status === 'succeeded');
      const seen = event.observations?.find((observation) => observation.repo === repo);
      return {
        ...event,
        event: own ? 'implementation_completed' : 'forge_sync',
        outcome: own && { targets: [own] },
        observations: seen && [seen],
      };
    }),
  );
}

export const pullsOf = ({ idea, events }: { idea: Idea; events: LedgerEvent[] }): KnownPull[] =>
  targetsOf(idea).flatMap((repo) => pullAt(events, repo) ?? []);

export const approvedPulls = ({ merge_approval }: Idea): PullTarget[] =>
  (merge_approval?.targets ?? []) as PullTarget[];

export const headsOf = (pulls: PullTarget[]): string => pulls.map(({ head_sha }) => head_sha).join(' ');

/** How the first of `now` that is not as a person saw it differs. */
export function firstDrift(seen: PullTarget[], now: PullTarget[]): string | undefined {
  for (const pull of now) {
    const moved = drift(
      seen.find(({ repo }) => repo === pull.repo),
      pull,
    );
    if (moved) return `in ${lastName(pull.repo)}, ${moved}`;
  }
  return undefined;
}

/** The `source_run_id` of the ideas that stand for a fleet's idea in its repositories. */
export const memberRun = (ideaId: string): string => `fleet-${ideaId}`;

export const isMember = ({ provenance }: Pick<Idea, 'provenance'>): boolean =>
  typeof (provenance as { fleet_idea_id?: unknown } | null)?.fleet_idea_id === 'string';

/** One target's idea. It follows from what was approved and nothing else, so that it can be checked by its digest. */
export function memberOf(idea: Idea, index: number): Candidate {
  const paths = targetsOf(idea);
  const names = paths.map((path) => nameIn(paths, path));
  const part = `This is part ${index + 1} of ${paths.length} of ${idea.idea_id}, which changes ${names.join(', then ')}. \
Only what belongs in ${names[index]} is done here.`;
  const { title, scores, category, dedup_rationale } = idea;
  return {
    ...candidateSchema.parse({ title, scores, category, dedup_rationale }),
    summary: paragraphs(idea.summary ?? undefined, part).trimEnd(),
    provenance: { fleet_idea_id: idea.idea_id },
    implementation: {
      targets: pinsOf(idea)
        .slice(index, index + 1)
        .map(({ base_sha, base_branch }) => ({ base_sha, base_branch })),
    },
  };
}
