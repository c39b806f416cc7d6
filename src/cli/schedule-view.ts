import type { ScheduleView } from '../app/schedules.ts';
import { oneLine, paragraphs } from '../core/text.ts';
import { fields, table } from './output.ts';

const SPANS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
] as const;

/** The distance from now, in its largest unit. */
export function span(time: string): string {
  const seconds = Math.abs(Date.now() - Date.parse(time)) / 1000;
  const [unit, size] = SPANS.find(([, size]) => seconds >= size * 1.5) ?? ['s', 1];
  return `${Math.round(seconds / size)} ${unit}`;
}

const whenOf = ({ every, cron, time_zone }: ScheduleView): string =>
  every ? `every ${every}` : `${cron} (${time_zone})`;

export function nextOf({ paused, next_at }: ScheduleView): string {
  if (!next_at) return paused ? 'paused' : 'running';
  return Date.parse(next_at) > Date.now() ? `in ${span(next_at)}` : `due for ${span(next_at)}`;
}

export function lastOf({ runs }: ScheduleView): string {
  const { state, ended_at } = runs.find((run) => run.ended_at) ?? {};
  return ended_at ? `${state} ${span(ended_at)} ago` : 'not run yet';
}

export function renderSchedules(all: ScheduleView[]): string {
  if (all.length === 0) return 'No schedules. Add one with "e3d-pilot schedule add".';
  const rows = all.map((one) => [
    one.name,
    one.action,
    whenOf(one),
    nextOf(one),
    lastOf(one),
    one.repo ?? one.fleet ?? '',
  ]);
  return table([['NAME', 'ACTION', 'WHEN', 'NEXT', 'LAST', 'WHERE'], ...rows]);
}

export function renderSchedule(schedule: ScheduleView): string {
  const { name, action, focus, repo, fleet, next_at, runs } = schedule;
  const rows = runs.map(({ id, cause, state, note }) => [id, cause, state, oneLine(note ?? '', 200)]);
  return paragraphs(
    fields({
      Schedule: name,
      Action: action,
      Focus: focus,
      Repository: repo,
      Fleet: fleet,
      When: whenOf(schedule),
      Next: next_at ? `${next_at}, ${nextOf(schedule)}` : nextOf(schedule),
    }),
    rows.length > 0 && table([['JOB', 'CAUSE', 'RESULT', ''], ...rows]),
  ).trimEnd();
}
