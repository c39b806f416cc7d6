import { rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { rootMessage, UserError } from '../core/errors.ts';
import { isMember } from '../core/fleet/ideas.ts';
import {
  DEFAULT_TRAINING,
  type Example,
  type Readiness,
  readinessOf,
  recordsOf,
  SCHEMAS,
  type Training,
} from '../core/fleet/training.ts';
import { endOfWeek, WEEK_MS, weekOf } from '../core/fleet/week.ts';
import { order } from '../core/provenance/order.ts';
import { redactor } from '../core/redact.ts';
import { spendSettings } from '../core/settings.ts';
import { timestamp } from '../core/text.ts';
import { validate } from '../core/validate.ts';
import { type Fleet, loadFleetConfig, requireMember } from '../fleet/file.ts';
import { stateFolder } from '../ledger/layout.ts';
import { Ledger } from '../ledger/ledger.ts';
import { replay } from '../ledger/replay.ts';
import { readPlainFile } from '../provenance/history-file.ts';
import { canonical, sha256 } from '../system/digest.ts';
import { readUserText, writeWhole } from '../system/files.ts';
import type { Context } from './context.ts';
import { requireFreeToWrite } from './export-target.ts';
import { fleetFor } from './fleet-case.ts';
import { accessOf } from './new-job.ts';
import type { RepoOption } from './repository.ts';

const trainingOf = (fleet: Fleet): Training => ({
  ...DEFAULT_TRAINING,
  ...loadFleetConfig(fleet).training,
  ...fleet.training,
});

/** A ledger as it stood at the cutoff. What was added since changes nothing here, its digest included. */
function streamOf(ledger: Ledger, cutoff: string) {
  const examples = Array.from(ledger.histories()).flatMap(({ events: all }): Example[] => {
    const late = all.findIndex((event) => Date.parse(event.timestamp) >= Date.parse(cutoff));
    const events = late < 0 ? all : all.slice(0, late);
    return events.length > 0 ? [{ ...replay(events), workspace: ledger.folder }] : [];
  });
  const digest = sha256(canonical(examples.map(({ events }) => events)));
  return { examples, source: { kind: ledger.kind, workspace: ledger.repo, events_file: ledger.file, digest } };
}

/** A repository that is missing is refused, since a data set without it would look whole. */
function gather(fleet: Fleet, cutoff: string) {
  fleet.repos.forEach(requireMember);
  const ledgers = [new Ledger(fleet.root, 'fleet'), ...fleet.repos.map((path) => new Ledger(path))];
  const streams = ledgers.map((ledger) => streamOf(ledger, cutoff));
  // A member only repeats its fleet's idea, and two clones of one repository repeat each other.
  const own = streams.flatMap(({ examples }) => examples).filter(({ idea }) => !isMember(idea));
  const fullest = new Map(
    own.sort((one, other) => one.events.length - other.events.length).map((one) => [one.idea.idea_id, one]),
  );
  const examples = [...fullest.values()].sort((one, other) => order(one.idea.idea_id, other.idea.idea_id));
  return { examples, sources: streams.map(({ source }) => source) };
}

const moment = z.union(
  [z.iso.datetime({ offset: true }), z.iso.date()],
  'expected a date, or a time such as 2026-08-01T00:00:00Z',
);

/** Whether the fleet's ledgers hold enough decisions to train on. */
export function trainingReadiness(context: Context, options: RepoOption & { since?: string }): Readiness {
  const since = options.since === undefined ? null : timestamp(new Date(validate(moment, options.since, '--since')));
  const fleet = fleetFor(context, options);
  // Events have whole seconds, and those of this very second count.
  const cutoff = timestamp(new Date(Date.now() + 1000));
  return readinessOf(gather(fleet, cutoff).examples, trainingOf(fleet), since, cutoff);
}

const marksIn = (text: string): number => text.split('[redacted]').length - 1;

const MANIFEST = 'manifest.json';

/** Many projects have a manifest.json of their own. */
function requireOwnFolder(context: Context, path: string, { file }: Fleet): void {
  const names = [MANIFEST, ...Object.keys(SCHEMAS).map((name) => `${name}.jsonl`)];
  requireFreeToWrite(
    context,
    '--output',
    names.map((name) => join(path, name)),
    file,
  );
  if (readPlainFile(join(path, MANIFEST))?.includes(SCHEMAS.ideation) === false)
    throw new UserError(`${path} has a ${MANIFEST} that is no data set's. Give --output a folder of its own.`);
}

/** Writes a week's data set. Once the week is over, the same ledgers give the same bytes whenever it is run. */
export function exportTraining(context: Context, options: RepoOption & { week?: string; output?: string }) {
  const now = Date.now();
  // Nobody would come back to finish the week that a scheduled run had begun.
  const usual = weekOf(spendSettings.scheduled.read(context.env) ? now - WEEK_MS : now);
  const week = options.week?.trim().toUpperCase() ?? usual;
  const cutoff = endOfWeek(week);
  if (week > weekOf(now)) throw new UserError(`${week} has not begun. Give --week this week or an earlier one.`);
  const fleet = fleetFor(context, options);
  const path = resolve(context.cwd, options.output || join(stateFolder(fleet.root, 'fleet'), 'datasets', week));
  if (options.output) requireOwnFolder(context, path, fleet);
  const training = trainingOf(fleet);
  const { examples, sources } = gather(fleet, cutoff);
  const hide = redactor(accessOf(context).secrets);
  let secret_replacements = 0;
  const cleaned = (_: string, value: unknown): unknown => {
    if (typeof value !== 'string') return value;
    const safe = hide(value);
    secret_replacements += marksIn(safe) - marksIn(value);
    return safe;
  };
  const sets = Object.entries(recordsOf(examples, training, cutoff)).map(([name, records]) => {
    const lines = records.map((record) => `${canonical(JSON.parse(JSON.stringify(record), cleaned))}\n`);
    return { name, file: `${name}.jsonl`, count: records.length, text: lines.join('') };
  });
  const manifest = {
    completed: true,
    schema_versions: SCHEMAS,
    cutoff,
    fleet_file_digest: sha256(readUserText(fleet.file)),
    source_event_streams: sources,
    record_counts: Object.fromEntries(sets.map(({ name, count }) => [name, count])),
    filters: {
      week,
      week_is_over: week < weekOf(now),
      events_before: cutoff,
      pending_ideas: 'unlabeled',
      fleet_members: 'left out',
    },
    redactions: { secret_replacements },
    files: Object.fromEntries(sets.map(({ file, text }) => [file, { sha256: sha256(text) }])),
    readiness: readinessOf(examples, training, null, cutoff),
  };
  try {
    // The manifest goes first and comes last, so a folder that has one is whole.
    rmSync(join(path, MANIFEST), { force: true });
    for (const { file, text } of sets) writeWhole(join(path, file), text);
    writeWhole(join(path, MANIFEST), `${JSON.stringify(manifest, null, 2)}\n`);
  } catch (error) {
    throw new UserError(`Cannot export to ${path} (${rootMessage(error)}). Give --output a folder that you can write.`);
  }
  return { path, ...manifest };
}
