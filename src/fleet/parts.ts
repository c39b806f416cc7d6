import { UserError } from '../core/errors.ts';
import { memberOf, memberRun, pullAt, roleAt, targetsOf } from '../core/fleet/ideas.ts';
import { nameIn, repoNamed, withRepoFlag } from '../core/fleet/names.ts';
import type { Candidate } from '../core/ideas/candidate.ts';
import { type KnownPull, type Observation, pullIn } from '../core/ideas/pull.ts';
import type { Idea } from '../core/ideas/types.ts';
import type { Env } from '../core/setting.ts';
import { oneLine } from '../core/text.ts';
import { appendProposal } from '../discovery/record.ts';
import { openForge } from '../forge/open.ts';
import { approvalDigest, newEvent } from '../ledger/identity.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { IdeaHistory } from '../ledger/replay.ts';
import { observe } from '../pipeline/observe.ts';
import { catchUp } from '../pipeline/outcome.ts';
import { homePath } from '../system/home.ts';
import { openMember } from './file.ts';

const isDropped = ({ idea }: IdeaHistory): boolean => idea.status === 'closed' || idea.status === 'rejected';

/** One target of a fleet's idea. Its work is done under a member idea in that repository's own ledger. */
export class Part {
  readonly role: string;
  /** As the fleet's ledger spells it. */
  readonly repo: string;
  readonly name: string;
  readonly #content: Candidate;

  constructor(
    private readonly whole: IdeaHistory,
    index: number,
    private readonly fleetRepos: string[],
    private readonly env: Env,
  ) {
    const paths = targetsOf(whole.idea);
    this.role = roleAt(index);
    this.repo = paths[index] as string;
    this.name = oneLine(nameIn(paths, this.repo), 100);
    this.#content = memberOf(whole.idea, index);
  }

  /** Where it is on this machine. A ledger can be pulled from anyone, so only the fleet file says where work is done. */
  get root(): string {
    const root = repoNamed(this.fleetRepos, this.repo);
    if (!root) throw new UserError(`The fleet file does not list ${oneLine(this.repo)}. Add it there.`);
    return root;
  }

  async #members(): Promise<IdeaHistory[]> {
    const { root } = await openMember(this.root, this.env);
    const view = await new Ledger(root).read();
    const own = view.summaries().filter(({ source_run_id }) => source_run_id === memberRun(this.whole.idea.idea_id));
    const histories = own.flatMap(({ idea_id }) => view.history(idea_id) ?? []);
    histories.sort((one, other) => one.idea.created_at.localeCompare(other.idea.created_at));
    return Promise.all(histories.map((history) => catchUp(homePath(this.env), root, history)));
  }

  /** The member that is being worked on or has a pull request, else the latest. One is adopted for an older tool's pull request. */
  async member({ adopt = true } = {}): Promise<IdeaHistory | undefined> {
    const all = await this.#members();
    const isActive = (member: IdeaHistory): boolean =>
      member.idea.status === 'implementing' || (!isDropped(member) && pullIn(member.events) !== undefined);
    const known = pullAt(this.whole.events, this.repo);
    const isLost = adopt && known && all.every(({ events }) => pullIn(events)?.branch !== known.branch);
    return (
      all.findLast(isActive) ?? (isLost ? this.#adopt(known) : (all.findLast((one) => !isDropped(one)) ?? all.at(-1)))
    );
  }

  async #propose(candidateId: string, actor: string): Promise<Idea> {
    const origin = { runId: memberRun(this.whole.idea.idea_id), candidateId, actor };
    return (await appendProposal(this.root, origin, this.#content)).idea;
  }

  async #adopt({ head_sha, publishedSha, ...pull }: KnownPull): Promise<IdeaHistory> {
    const { idea_id } = await this.#propose(`adopted-${pull.branch}`, 'system');
    const targets = [{ ...pull, repo: this.root, role: 'primary', status: 'succeeded', final_pr_head_sha: head_sha }];
    const outcome = { type: 'implementation', idea_id, status: 'succeeded', adopted: true, targets };
    const adopted = newEvent({ idea_id, event: 'pr_adopted', actor: 'system', outcome }, idea_id);
    return new Ledger(this.root).append(idea_id, () => [adopted]);
  }

  /** The member for the approval that stands. It is proposed if need be. */
  async memberToBuild(actor: string): Promise<Idea> {
    const dropped = (await this.#members()).filter(isDropped).length;
    return this.#propose(`part-${this.digestFor().slice(0, 12)}-${dropped + 1}`, actor);
  }

  /** What the member's digest must be. One that is published may have begun at an earlier approval's base. */
  digestFor(published?: Idea): string {
    return approvalDigest({ ...this.#content, implementation: (published ?? this.#content).implementation } as Idea);
  }

  /** Its member and pull request. */
  async published(): Promise<{ member: IdeaHistory; pull: KnownPull }> {
    const member = await this.member();
    const pull = member && pullIn(member.events);
    if (!member || !pull) throw new UserError(`${this.name} has no pull request for ${this.whole.idea.idea_id}.`);
    return { member, pull: { ...pull, repo: this.repo } };
  }

  /** How its pull request stands now. The forge is not asked about a merge that is on record. */
  async look(): Promise<{ member: IdeaHistory; observation: Observation }> {
    const { member, pull } = await this.published();
    const recorded = mergeOf(member.idea);
    if (recorded) return { member, observation: { ...recorded, repo: this.repo } };
    return { member, observation: (await this.sight(pull)).observation };
  }

  async sight(pull: KnownPull) {
    const repository = await openMember(this.root, this.env);
    const forge = await openForge(repository, this.env, pull.publish_backend);
    return { repository, forge, ...(await observe(forge, pull)) };
  }

  /** Makes a message about the member work from any folder. */
  explain(message: string): string {
    return withRepoFlag(message, repoNamed(this.fleetRepos, this.repo) ?? this.repo);
  }
}

/** How a member that has been merged was last seen. */
export function mergeOf({ status, outcomes }: Idea): Observation | undefined {
  if (status !== 'merged' && status !== 'reverted') return undefined;
  const merged = outcomes.findLast(({ type }) => type === 'merge' || type === 'merge_external')?.targets?.[0];
  const { repo, publish_backend, pr_url, pr_number, branch, base_branch, head_sha, merge_sha } = (merged ??
    {}) as Observation;
  const checks = { total: 0, passed: 0, failed: 0, pending: 0 };
  const pull = { repo, publish_backend, pr_url, pr_number, branch, base_branch, head_sha };
  return { ...pull, pr_state: 'merged', is_draft: false, merge_sha, close_reason: null, checks };
}

export const partsOf = (whole: IdeaHistory, fleetRepos: string[], env: Env): Part[] =>
  targetsOf(whole.idea).map((_, index) => new Part(whole, index, fleetRepos, env));
