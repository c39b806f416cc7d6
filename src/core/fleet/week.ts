import { UserError } from '../errors.ts';
import { oneLine, timestamp } from '../text.ts';

const DAY_MS = 86_400_000;
export const WEEK_MS = 7 * DAY_MS;

const mondayOf = (at: number): number =>
  Math.floor(at / DAY_MS) * DAY_MS - ((new Date(at).getUTCDay() + 6) % 7) * DAY_MS;
/** The first week of a year is the one with 4 January in it. */
const firstMonday = (year: number): number => mondayOf(Date.UTC(year, 0, 4));

/** The ISO week in UTC, as `2026-W32`. A week belongs to the year of its Thursday. */
export function weekOf(at: number): string {
  const year = new Date(mondayOf(at) + 3 * DAY_MS).getUTCFullYear();
  return `${year}-W${String((mondayOf(at) - firstMonday(year)) / WEEK_MS + 1).padStart(2, '0')}`;
}

/** The start of the Monday after it. */
export function endOfWeek(week: string): string {
  const [, year, number] = /^(\d{4})-W(\d\d)$/.exec(week) ?? [];
  const end = firstMonday(Number(year)) + Number(number) * WEEK_MS;
  if (!year || weekOf(end - 1) !== week)
    throw new UserError(`"${oneLine(week, 40)}" is no ISO week. Give --week one such as 2026-W32.`);
  return timestamp(new Date(end));
}
