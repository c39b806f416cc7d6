import { plain, unixLines } from '../text.ts';

const ZERO_WIDTH_SPACE = '\u200b';
const ISSUE = String.raw`(?:[#!]|\bGH\\?-|/(?:issues|pulls?)/)\d`;

/** Each matches the first character of something that a forge or its bots would act on. */
const LIVE = new RegExp(
  [
    // A mention, but not an email address.
    String.raw`(?<![a-z\d])@(?=[\w\\])`,
    // HTML, an image, and an entity, which could spell any of the others.
    '<(?=[a-z/!?])',
    String.raw`!(?=\[)`,
    String.raw`&(?=#?\w{1,32};)`,
    // A word that closes or reopens the issue named after it.
    `(?<![a-z])(?=(?:clos(?:e[sd]?|ing)|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?![a-z])\\s*(?!\\s)[^]{0,300}?${ISSUE})[cfr]`,
    // In a commit message, these keep CI from running.
    String.raw`\[(?=(?:skip|no)[ -](?:ci|actions)\]|(?:ci|actions)[ -]skip\])`,
    '^s(?=kip-checks:)',
    // A command to a bot, such as `/approve`.
    String.raw`^/(?=[a-z-]+(?:\s|$))`,
  ].join('|'),
  'gim',
);

/**
 * Text that reads the same but does nothing in a pull request's title, body or comment, or in a commit message. Titles
 * and commit messages know no escapes, so each live piece is broken by a character that takes no room.
 */
export function inert(text: string): string {
  return plain(unixLines(text)).replace(LIVE, `$&${ZERO_WIDTH_SPACE}`);
}
