import { CallError } from '../core/errors.ts';

const QUOTA = /usage limit|quota|hit (?:your|the) (?:\w+ )?limit|credit balance|out of credits|billing hard limit/i;
const AUTH =
  /\b40[13]\b|unauthori[sz]ed|authentication|manual authorization|invalid.{0,12}(?:api.?key|token)|api.?key (?:is )?(?:not valid|invalid)|no api key|not logged in|\/login/i;
const TRANSIENT =
  /\b(?:408|429|5\d\d)\b|rate.?limit|overloaded|server error|high demand|timed? ?out|temporar|connect|ECONN|EPIPE|socket|network|stream (?:ended|closed)|(?:fetch|discovery) failed|error sending request/i;
const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** The reset time that a provider's error states: an ISO time, epoch seconds, a date, a delay, or a time of day. */
export function resetTimeIn(text: string, now = Date.now()): number | undefined {
  const iso = /\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)/.exec(text)?.[0];
  if (iso && Date.parse(iso) > now - 1000) return Date.parse(iso);
  const epoch = /reset\D{0,12}(\d{10})\b/i.exec(text)?.[1];
  if (epoch) return Number(epoch) * 1000;
  const [, day, rest] = /again at ([a-z]{3} \d{1,2})(?:st|nd|rd|th)?,( \d{4} \d{1,2}:\d\d [ap]m)/i.exec(text) ?? [];
  if (day && Date.parse(day + rest)) return Date.parse(day + rest);
  const delay = /\b(?:in|after):? ((?:[\d.]+ ?[smhd][a-z]*,? ?(?:and )?){1,4})/i.exec(text)?.[1];
  if (delay) {
    const parts = [...delay.toLowerCase().matchAll(/([\d.]+) ?(ms|[smhd])/g)];
    return now + parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 1), 0);
  }
  const [, hour, minute = 0, half] = /(?:again at|resets?(?: at)?) (\d{1,2})(?::(\d\d))? ?([ap])m/i.exec(text) ?? [];
  if (!half) return undefined;
  const today = new Date(now).setHours(
    (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0),
    Number(minute),
    0,
    0,
  );
  return today > now ? today : today + 86_400_000;
}

/** A rate limit that lifts later than this is waited out like a quota, and uses no retry. */
const LONG_WAIT_MS = 30_000;

/**
 * Types a provider's failure. Give it only the provider's own error, never what a model read or wrote: a file that
 * mentions a usage limit is not one.
 */
export function classifyFailure(
  message: string,
  { status, resetAt = resetTimeIn(message) }: { status?: number; resetAt?: number } = {},
): CallError {
  const limited = status === 429 || /\b429\b|rate.?limit/i.test(message);
  if (
    status !== 401 &&
    (QUOTA.test(message) || status === 402 || (limited && (resetAt ?? 0) > Date.now() + LONG_WAIT_MS))
  ) {
    return new CallError('quota', message, resetAt);
  }
  const evidence = status ? String(status) : message;
  if (AUTH.test(evidence)) return new CallError('auth', message);
  return new CallError(TRANSIENT.test(evidence) ? 'transient' : 'fatal', message, resetAt);
}

/** Not retried: the same prompt would be paid for again, and reach the same limit. */
export const cutShort = (): CallError => new CallError('fatal', "its answer was cut short by the model's output limit");
