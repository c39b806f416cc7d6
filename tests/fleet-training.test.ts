import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { endOfWeek, weekOf } from '../src/core/fleet/week.ts';
import { ideaIdOf, newEvent } from '../src/ledger/identity.ts';
import { sha256 } from '../src/system/digest.ts';
import { fleetOf } from './support/fleet.ts';
import { everythingIn, expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const TOKEN = `ghp_${'a1'.repeat(18)}`;
const idOf = (name) => ideaIdOf('/srv/demo', 'run', name);
const line = (name, event, fields = {}) =>
  `${JSON.stringify(newEvent({ idea_id: idOf(name), event, actor: 'me', timestamp: '2026-08-05T10:00:00Z', ...fields }))}\n`;
const proposal = (name, source_run_id = 'run', candidate = {}) =>
  line(name, 'idea_proposed', { workspace_kind: 'repo', source_run_id, candidate: { title: name, ...candidate } });

test('weeks are ISO weeks, at the turn of the year too', () => {
  expect(['2027-01-03', '2027-01-04', '2024-12-30'].map((day) => weekOf(Date.parse(day)))).toEqual([
    '2026-W53',
    '2027-W01',
    '2025-W01',
  ]);
  expect(endOfWeek('2026-W32')).toBe('2026-08-10T00:00:00Z');
  expect(() => endOfWeek('2025-W53')).toThrow('no ISO week');
});

test('an export is labelled by decisions alone, redacted, and the same whenever it is made', async () => {
  const repo = world.repo();
  const pending = Array.from({ length: 500 }, (_, index) => `pending-${index}`);
  write(
    repo.ledger,
    [
      ...['good', 'bad', 'undone', 'automatic', ...pending].map((name) => proposal(name)),
      proposal('unrelated', 'another-run'),
      proposal('member', 'run', { provenance: { fleet_idea_id: 'idea-000000000000' } }),
      ...['good', 'undone', 'member'].map((name) => line(name, 'implementation_approved')),
      line('automatic', 'implementation_approved', { actor: 'config' }),
      line('undone', 'idea_revoked'),
      line('bad', 'idea_rejected', { note: `It prints ${TOKEN}` }),
      line('unrelated', 'idea_rejected', { timestamp: '2026-08-09T23:59:59Z' }),
      line('good', 'implementation_started'),
      line('good', 'implementation_completed', { outcome: { type: 'implementation', status: 'succeeded' } }),
      line('good', 'outcome_recorded', { outcome: { type: 'metrics', window: '30d', metrics: [] } }),
    ].join(''),
  );
  const fleet = fleetOf(world, { repos: [repo.path], training: { min_reviewed_ideas: 3 } });
  write(fleet.state('config.json'), JSON.stringify({ training: { min_reviewed_ideas: 99, min_implemented_ideas: 1 } }));
  expect((await world.pilot(['fleet', 'train', 'export', fleet.file, '--week', '2999-W01'])).stderr).toContain(
    'has not begun',
  );
  const exported = (...flags) => world.json(['fleet', 'train', 'export', fleet.file, '--week', '2026-W32', ...flags]);

  const manifest = await exported();
  const folder = fleet.state('datasets/2026-W32');
  const records = (name) => read(folder, `${name}.jsonl`).trim().split('\n').map(JSON.parse);
  const labelled = records('ideation').flatMap(({ candidate, label }) =>
    label.decision ? [`${candidate.title} ${label.decision}`] : [],
  );
  expect(labelled.sort()).toEqual(['bad rejected', 'good approved', 'unrelated rejected']);
  expect(records('preferences')).toMatchObject([
    { chosen: { title: 'good' }, rejected: { title: 'bad', reason: 'It prints [redacted]' }, split: 'evaluation' },
  ]);
  expect(records('implementation')).toMatchObject([
    { record_id: `implementation:${idOf('good')}`, split: 'evaluation' },
  ]);
  expect(records('ideation').filter(({ split }) => split === 'validation').length / 500).toBeCloseTo(0.2, 1);
  expect(manifest).toMatchObject({
    record_counts: { ideation: 505, preferences: 1, implementation: 1 },
    redactions: { secret_replacements: 2 },
    files: { 'ideation.jsonl': { sha256: sha256(read(folder, 'ideation.jsonl')) } },
    readiness: { ready: true, counts: { reviewed: 3, outcomes_30d: 1 } },
  });
  expect(everythingIn(folder)).not.toContain(TOKEN);

  appendFileSync(repo.ledger, line('pending-0', 'idea_rejected', { timestamp: '2026-08-10T00:00:00Z' }));
  const later = join(fleet.root, 'later');
  await exported('--output', later);
  expect(everythingIn(later)).toBe(everythingIn(folder));
  expect(await world.json(['fleet', 'train', 'readiness', fleet.file, '--since', '2026-08-06'])).toMatchObject({
    unmet_thresholds: ['min_reviewed_ideas', 'min_implemented_ideas'],
    counts: { proposed: 0, rejected: 2 },
  });
  expectRefusal(
    await world.pilot(['fleet', 'train', 'readiness', fleet.file, '--since', '08/06']),
    /--since is invalid/,
  );
  const exporting = (args, env?) => world.pilot(['fleet', 'train', 'export', ...args], { env });
  expectRefusal(await exporting([fleetOf(world, ['gone']).file]), /does not exist/);
  const theirs = write(join(repo.path, 'manifest.json'), '{"name": "An extension"}');
  expectRefusal(await exporting([fleet.file, '--output', repo.path]), /manifest.json that is no data set's/);
  expect(read(theirs)).toContain('An extension');
  expectRefusal(await exporting([fleet.file, '--output', world.home]), /own files/);
  const scheduled = await exporting([fleet.file, '--json'], { E3D_PILOT_SCHEDULED: '1' });
  const age = Date.now() - Date.parse(JSON.parse(scheduled.stdout).cutoff);
  expect([age >= 0, age < 7.1 * 86_400_000]).toEqual([true, true]);
});
