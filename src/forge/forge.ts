import type { BACKENDS } from '../core/ideas/pull.ts';

export type Backend = (typeof BACKENDS)[number];

/** Names a pull request. A local one is only its two branches. */
export interface PullRef {
  number: number | null;
  branch: string;
  base: string;
}

export interface Pull extends PullRef {
  url: string | null;
  title: string;
  body: string;
  state: 'open' | 'closed' | 'merged';
  draft: boolean;
  headSha: string;
  mergeSha: string | null;
  /** Its branch is in another repository, so we cannot push to it. */
  fromFork: boolean;
}

export interface Issue {
  number: number;
  url: string;
  title: string;
  body: string;
  state: 'open' | 'closed';
  labels: string[];
}

/** The latest run of one check. */
export interface Check {
  name: string;
  state: 'passed' | 'failed' | 'pending';
  /** The end of its log, or else whatever the forge says about it. */
  log(): Promise<string>;
}

/** A comment, a review's text or a comment on a line. */
export interface Remark {
  /** Stable, and unique within the pull request. */
  id: string;
  author: string;
  text: string;
  /** As `path:line`. */
  where?: string;
  createdAt: string;
}

export interface Publication {
  branch: string;
  commit: string;
  base: string;
  title: string;
  body: string;
  draft: boolean;
  labels: string[];
}

export interface Squash {
  headSha: string;
  title: string;
  message: string;
}

/** Where a repository's pull requests live. Every method may be called again after a crash, and throws `UserError`. */
export interface Forge {
  backend: Backend;
  /** Why work stays local although `origin` is on a forge that we know, and how to change that. */
  attention?: string;
  /** The remote that `publish` pushes to. Absent for `local`. */
  remote?: { name: string; url: string };
  /** The tip of a branch as the forge has it, with its objects fetched. Undefined when there is no such branch. */
  tip(branch: string): Promise<string | undefined>;
  /**
   * Moves the branch forward to the commit, never by force and never the base, and opens its pull request unless it has
   * one. An existing one keeps its title, body and draft state.
   */
  publish(publication: Publication): Promise<{ pull: Pull; warnings: string[] }>;
  /** `knownHead` lets a local branch that has been deleted be told apart as merged or closed. */
  pull(ref: PullRef, knownHead?: string): Promise<Pull>;
  /** Makes sure that the pull request's head commit is in the repository. */
  fetchHead(pull: Pull): Promise<void>;
  markReady(pull: Pull): Promise<void>;
  /** Closes it unmerged. A local branch is removed, and its head kept under `refs/e3d-pilot/closed/`. */
  close(pull: Pull): Promise<void>;
  /** Squashes exactly `headSha` onto the base, or throws. Returns the new commit, and removes the branch if it is still at that head. */
  merge(pull: Pull, squash: Squash): Promise<string>;
  checks(headSha: string): Promise<Check[]>;
  /** What people with write access have asked for, oldest first: nothing of ours, of a bot, or from an approving review. */
  remarks(pull: Pull): Promise<Remark[]>;
  /** Posts once for each `key`, marked as ours. */
  comment(pull: Pull, key: string, text: string): Promise<void>;
  issue(number: number): Promise<Issue>;
  /** Open and closed, newest first. */
  issues(limit: number): Promise<Issue[]>;
  /** Open, closed and merged, newest first. */
  pulls(limit: number): Promise<Pull[]>;
  /** Where a browser shows the file as it is in that commit. Undefined for `local`. */
  fileUrl(commit: string, path: string): string | undefined;
}
