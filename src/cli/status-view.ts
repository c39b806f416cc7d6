import type { Overview } from '../app/overview.ts';
import { lastName } from '../core/fleet/batch.ts';
import { shellLine } from '../core/shell.ts';
import { count, dollars, oneLine, paragraphs } from '../core/text.ts';
import { cost, table } from './output.ts';
import { lastOf, nextOf, span } from './schedule-view.ts';

const SHOWN = 5;

function commandFor({ command, place: { repo, fleet } }: Overview['waiting'][number]): string {
  if (repo !== undefined) return `e3d-pilot ${command} --repo ${shellLine([repo])}`;
  return `e3d-pilot fleet ${command.replace(' ', () => ` ${shellLine([fleet])} `)}`;
}

function engineLine({ engine, running, schedules }: Overview): string {
  if (engine.running) return `Engine: running${engine.ui_url ? `, UI at ${engine.ui_url}` : ''}`;
  const stalled = running.length > 0 || schedules.some(({ paused }) => !paused);
  return stalled
    ? 'Engine: STOPPED, so jobs and schedules stand still. Run "e3d-pilot engine start".'
    : 'Engine: stopped';
}

function costLine({ today, week, daily_usd_limit: cap }: Overview['cost']): string {
  const spent = (totals: typeof today): string => `${cost(totals)} (${count(totals.calls, 'call')})`;
  return `Cost: today ${spent(today)}${cap === null ? '' : `, cap ${dollars(cap)}`}; 7 days ${spent(week)}`;
}

export function renderStatus(overview: Overview, all = false): string {
  const { places, running, waiting, unsent, failed, schedules, unreadable } = overview;
  const section = (title: string, rows: string[][], note = ''): string => {
    if (rows.length === 0) return `${title}: none`;
    const shown = all ? rows : rows.slice(0, SHOWN);
    const more = rows.length > shown.length ? `\n  and ${rows.length - shown.length} more; --all shows them` : '';
    const lines = table(shown.map((row) => row.map((cell) => oneLine(cell, 5000))));
    return `${title}: ${rows.length}${note}\n${lines.replace(/^/gm, '  ')}${more}`;
  };
  const needs = [...new Set(waiting.map(({ need }) => need))].map(
    (need) => `${waiting.filter((item) => item.need === need).length} ${need}`,
  );
  const paused = places.flatMap(({ repo, fleet, paused }) => (paused ? [oneLine(lastName(repo ?? fleet))] : []));
  const soonest = schedules.toSorted((one, other) => (one.next_at ?? 'z').localeCompare(other.next_at ?? 'z'));
  return paragraphs(
    [
      engineLine(overview),
      costLine(overview.cost),
      `Repositories: ${places.filter(({ repo }) => repo).length}${paused.length > 0 ? `; paused: ${oneLine(paused.join(', '))}` : ''}`,
    ].join('\n'),
    section(
      'Running',
      running.map(({ id, repo, fleet, created_at, label, doing }) => [
        id,
        lastName(repo ?? fleet ?? ''),
        span(created_at),
        oneLine(label, 40),
        oneLine(doing ?? '', 40),
      ]),
    ),
    section(
      'Waiting for you',
      [
        ...waiting.map((item) => [oneLine(item.title, 36), span(item.since), commandFor(item)]),
        ...unsent.map(({ id, label, created_at }) => [
          oneLine(label, 36),
          span(created_at),
          `send its printed signal, or: e3d-pilot jobs cancel ${id}`,
        ]),
      ],
      needs.length > 1 ? ` (${needs.join(', ')})` : '',
    ),
    section(
      'Failed',
      failed.map(({ job_id, schedule, repo, fleet, at, reason }) => [
        job_id ?? `schedule ${schedule}`,
        lastName(repo ?? fleet ?? ''),
        `${span(at)} ago`,
        oneLine(reason ?? '', all ? 2000 : 70),
      ]),
    ),
    section(
      'Schedules',
      soonest.map((one) => [one.name, nextOf(one), lastOf(one)]),
    ),
    unreadable.length > 0 &&
      section(
        'Not readable',
        unreadable.map(({ reason }) => [reason]),
      ),
  ).trimEnd();
}
