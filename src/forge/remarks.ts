import { UserError } from '../core/errors.ts';
import { timestamp, unixLines } from '../core/text.ts';
import { sha256 } from '../system/digest.ts';
import { type Api, ApiError, absentOn } from './api.ts';
import { type Dialect, ISSUE, PULL, type RawComment, type RawReview, REPO } from './dialect.ts';
import type { Remark } from './forge.ts';

// The token's user may also be the reviewer, so our comments are known by this and not by their author. A reply that
// quotes one does not have it at the start of a line.
const OURS = /^<!-- e3d-pilot:\w+ -->/m;
const markerOf = (key: string): string => `<!-- e3d-pilot:${sha256(key).slice(0, 16)} -->`;

const commentsOn = (api: Api, number: number): Promise<RawComment[]> => api.list(`GET ${ISSUE}/comments`, { number });

export async function commentOnce(api: Api, number: number, key: string, text: string): Promise<void> {
  const marker = markerOf(key);
  if ((await commentsOn(api, number)).some(({ body }) => body?.startsWith(marker))) return;
  await api.call(`POST ${ISSUE}/comments`, { number, body: `${marker}\n\n${text}` });
}

async function mayWrite(api: Api, login: string): Promise<boolean> {
  const answer = await api
    .call<{ permission: string }>(`GET ${REPO}/collaborators/{login}/permission`, { login })
    .catch(absentOn(404))
    .catch((error) => {
      if (!(error instanceof ApiError) || error.status !== 403) throw error;
      throw new UserError(
        `Cannot tell whether ${login} has write access: ${error.said}. Use the token of one of the repository's admins.`,
      );
    });
  return ['write', 'admin', 'owner'].includes(answer?.permission ?? '');
}

/** Gitea's own users, such as its Actions, have ids below zero. */
const isPerson = ({ user }: RawComment): boolean => user !== null && user.id > 0 && user.type !== 'Bot';
const asksNothing = ({ state, dismissed }: RawReview): boolean =>
  dismissed === true || ['APPROVED', 'PENDING', 'DISMISSED', 'REQUEST_REVIEW'].includes(state);

export async function remarksOn(api: Api, dialect: Dialect, number: number): Promise<Remark[]> {
  const [comments, reviews] = await Promise.all([
    commentsOn(api, number),
    api.list<RawReview>(`GET ${PULL}/reviews`, { number }),
  ]);
  const asking = reviews.filter((review) => !asksNothing(review));
  const settled = new Set(reviews.filter(asksNothing).map(({ id }) => id));
  const onLines = await dialect.lineComments(number, asking);
  const all: (RawComment & { kind: string; where?: string })[] = [
    ...comments.map((comment) => ({ ...comment, kind: 'comment' })),
    ...asking.map((review) => ({ ...review, kind: 'review', created_at: review.submitted_at ?? '' })),
    ...onLines
      .filter(({ pull_request_review_id }) => !settled.has(pull_request_review_id ?? 0))
      .map((comment) => ({ ...comment, kind: 'line', where: [comment.path, comment.line].filter(Boolean).join(':') })),
  ];
  const remarks = all
    .filter((comment) => isPerson(comment) && comment.body?.trim() && !OURS.test(comment.body))
    .map(({ kind, id, user, body, where, created_at }) => ({
      id: `${kind}-${id}`,
      author: user?.login ?? '',
      text: unixLines(body ?? '').trim(),
      ...(where && { where }),
      createdAt: timestamp(new Date(created_at || 0)),
    }));
  const authors = [...new Set(remarks.map(({ author }) => author))];
  const writers = await Promise.all(authors.map(async (login) => (await mayWrite(api, login)) && login));
  return remarks
    .filter(({ author }) => writers.includes(author))
    .toSorted((one, other) => one.createdAt.localeCompare(other.createdAt));
}
