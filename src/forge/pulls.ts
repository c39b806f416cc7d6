import { UserError } from '../core/errors.ts';
import { type Api, absentOn } from './api.ts';
import { type Dialect, PULL, type RawPull, REPO } from './dialect.ts';
import type { Pull, PullRef } from './forge.ts';

/** GitHub takes 65,536 characters in a body or a comment, and Gitea 255 in a title, with its prefix for drafts. */
export const TITLE_CHARS = 240;
const BODY_CHARS = 65_000;

export const clipped = (text: string): string =>
  text.length > BODY_CHARS ? `${text.slice(0, BODY_CHARS).replace(/[\ud800-\udbff]$/, '')}…` : text;

/** A pull request from the default branch, as into a release branch, leaves that branch to people. */
export const isFromDefaultBranch = ({ head, base }: RawPull): boolean => head.ref === base.repo?.default_branch;

/** Looks up a repository's pull requests. */
export class Pulls {
  constructor(
    readonly api: Api,
    readonly dialect: Dialect,
  ) {}

  read(raw: RawPull): Pull {
    const { number, html_url, title, body, state, draft, merged_at, merge_commit_sha, head, base } = raw;
    return {
      number,
      branch: head.ref,
      base: base.ref,
      url: html_url,
      title,
      body: body ?? '',
      state: merged_at ? 'merged' : state === 'open' ? 'open' : 'closed',
      draft: draft ?? false,
      headSha: head.sha,
      // Until it is merged, this is only a trial merge.
      mergeSha: merged_at ? merge_commit_sha : null,
      fromFork: head.repo?.id !== base.repo?.id,
      ...this.dialect.particulars(raw),
    };
  }

  #pick(all: RawPull[], branch: string): RawPull | undefined {
    const own = all.filter((raw) => this.read(raw).branch === branch && !this.read(raw).fromFork);
    return own.find(({ state }) => state === 'open') ?? own[0];
  }

  /** The branch's open pull request, or else one that it once had. */
  async from(branch: string, base: string): Promise<RawPull | undefined> {
    return this.#pick(await this.dialect.pullsFrom(branch, base), branch);
  }

  /** Slower, but it needs no name of an owner, which may have changed. */
  async openFrom(branch: string): Promise<RawPull | undefined> {
    return this.#pick(await this.api.list(`GET ${REPO}/pulls`, { state: 'open' }), branch);
  }

  async get({ number, branch, base }: PullRef): Promise<RawPull> {
    const raw = await (number === null
      ? this.from(branch, base)
      : this.api.call<RawPull>(`GET ${PULL}`, { number }).catch(absentOn(404)));
    if (raw) return raw;
    const name = number === null ? `from ${branch}` : `#${number}`;
    throw new UserError(`There is no pull request ${name} that the token may read. Check it, and the remote's URL.`);
  }

  async numberOf(ref: PullRef): Promise<number> {
    return ref.number ?? (await this.get(ref)).number;
  }
}
