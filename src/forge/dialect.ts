import type { Check, Publication, Pull, Squash } from './forge.ts';

export const REPO = '/repos/{owner}/{repo}';
export const PULL = `${REPO}/pulls/{number}`;
export const ISSUE = `${REPO}/issues/{number}`;

/** How much of a check's log is kept. */
export const LOG_CHARS = 20_000;

interface RawBranch {
  ref: string;
  label: string;
  sha: string;
  repo: { id: number; default_branch: string } | null;
}

/** The fields that we read, which both forges name alike. */
export interface RawPull {
  number: number;
  node_id?: string;
  html_url: string;
  title: string;
  body: string | null;
  state: string;
  draft?: boolean;
  merged_at: string | null;
  merge_commit_sha: string | null;
  head: RawBranch;
  base: RawBranch;
}

export interface RawComment {
  id: number;
  body: string | null;
  user: { id: number; login: string; type?: string } | null;
  created_at: string;
}

export interface RawReview extends Omit<RawComment, 'created_at'> {
  state: string;
  submitted_at?: string;
  dismissed?: boolean;
  comments_count?: number;
}

export interface LineComment extends RawComment {
  pull_request_review_id: number | null;
  path: string;
  line?: number | null;
}

export interface RawStatus {
  id: number;
  context: string;
  state?: string;
  status?: string;
  description: string | null;
  target_url: string | null;
}

/** What GitHub and Gitea do differently. */
export interface Dialect {
  /** Where its pull requests differ from what the common fields say. */
  particulars(raw: RawPull): Partial<Pull>;
  /** Every pull request that may be from this branch. */
  pullsFrom(branch: string, base: string): Promise<RawPull[]>;
  create(publication: Publication): Promise<RawPull>;
  /** Adds those of the labels that exist, and returns the names of all that the pull request then has. */
  addLabels(number: number, names: string[]): Promise<string[]>;
  markReady(raw: RawPull): Promise<void>;
  /** The forge refuses unless the head is `headSha`. Returns the new commit, if the answer names it. */
  squash(number: number, squash: Squash): Promise<string | undefined>;
  /** Checks that are not commit statuses. */
  checkRuns(headSha: string): Promise<Check[]>;
  /** The log behind a commit status, where the forge has one. */
  statusLog(status: RawStatus, headSha: string): Promise<string | undefined>;
  lineComments(number: number, reviews: RawReview[]): Promise<LineComment[]>;
  /** Selects issues without pull requests, where the forge can. */
  issueFilter: Record<string, string>;
  /** What comes between the repository and the commit in a file's address. */
  filePath: string;
}
