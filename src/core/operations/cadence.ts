import { Cron, CronPattern } from 'croner';
import { UserError } from '../errors.ts';
import { oneLine } from '../text.ts';

/** When a schedule is due. An interval is counted from `anchor`, in epoch milliseconds. */
export type Cadence = { every: string; anchor: number } | { cron: string; time_zone: string };

const UNITS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
/** A lone M is left out, since it may mean months. */
const UNIT_WORD = /(?<![a-z])(?:(?:sec|second|min|minute|hr|hour|day|week)s?|[shdw])(?![a-z])/gi;
const LONGEST_MS = 366 * UNITS.d;
const NICKNAME = /^@(hourly|daily|midnight|weekly|monthly|yearly|annually)$/;
const NAMES = /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat/gi;
/** As cron itself reads a line, and as it treats a change of the clocks. */
const CRON = { mode: '5-part', fixedTimeRule: 'no-wildcard' } as const;

export function intervalMs(every: string): number {
  const parts = /^(\d+[smhdw])+$/.test(every) ? [...every.matchAll(/(\d+)(.)/g)] : [];
  const ms = parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNITS[unit as keyof typeof UNITS], 0);
  if (ms > 0 && ms <= LONGEST_MS) return ms;
  throw new UserError(
    `--every "${oneLine(every, 40)}" is not a span from 1s to 366d. Write it as 30m, 1h30m, 1d or 2w.`,
  );
}

/** The first time that is later than `after`. */
export function nextTime(cadence: Cadence, after: number): number {
  if ('every' in cadence) {
    const step = intervalMs(cadence.every);
    return cadence.anchor + (Math.floor((after - cadence.anchor) / step) + 1) * step;
  }
  const cron = new Cron(cadence.cron, { ...CRON, timezone: cadence.time_zone });
  return cron.nextRun(new Date(after))?.getTime() ?? Infinity;
}

const zoneOf = (timeZone?: string): string => new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;

function zoneNamed(given = zoneOf() ?? 'Etc/Unknown'): string {
  try {
    return zoneOf(given);
  } catch {
    throw new UserError(`"${oneLine(given, 60)}" is not a time zone. Give --tz a name such as Europe/Berlin or UTC.`);
  }
}

function checkedCron(given: string): string {
  const cron = given.trim().replace(/\s+/g, ' ');
  const refusal = (cause: string): UserError =>
    new UserError(
      `--cron "${oneLine(given, 60)}" ${cause}. Give five fields in quotes, such as "0 3 * * MON": minute, hour, day, month, weekday.`,
    );
  if (!NICKNAME.test(cron) && !/^[\d*,/-]{1,200}( [\d*,/-]{1,200}){4}$/.test(cron.replace(NAMES, '1')))
    throw refusal('is not a line that cron takes');
  const verdict = Cron.validate(cron, CRON);
  if (!verdict.valid) throw refusal(`has a bad ${verdict.field?.replace('dayOfWeek', 'weekday') ?? 'field'}`);
  if (!new Cron(cron, CRON).nextRun()) throw refusal('names a day that never comes');
  return cron;
}

export function cadenceOf({ every, cron, tz }: { every?: string; cron?: string; tz?: string }, now: number): Cadence {
  if (cron !== undefined && every === undefined) return { cron: checkedCron(cron), time_zone: zoneNamed(tz) };
  if (every === undefined || cron !== undefined)
    throw new UserError('Say when, with one of --every (such as 6h) and --cron (such as "0 3 * * MON").');
  if (tz !== undefined) throw new UserError('--tz goes with --cron. An interval is the same in every time zone.');
  const span = every.replace(UNIT_WORD, (word) => word.charAt(0).toLowerCase()).replace(/(?<!\d)\s+|\s+(?!\d)/g, '');
  intervalMs(span);
  return { every: span, anchor: now - (now % 1000) };
}

/** Lines in numbers only, whose union is the cron line. Temporal wants both day and weekday to match, and cron either. */
export function plainCronLines(cron: string): string[] {
  const { minute, hour, day, month, dayOfWeek, starDOM, starDOW } = new CronPattern(cron, undefined, CRON);
  const list = (flags: number[], first = 0): string =>
    flags.every(Boolean) ? '*' : flags.flatMap((on, index) => (on ? [index + first] : [])).join(',');
  const line = (days: string, weekdays: string): string =>
    [list(minute), list(hour), days, list(month, 1), weekdays].join(' ');
  const [days, weekdays] = [list(day, 1), list(dayOfWeek)];
  return starDOM || starDOW ? [line(days, weekdays)] : [line(days, '*'), line('*', weekdays)];
}
