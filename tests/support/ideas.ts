import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { read } from './world.ts';

/** Adds a line as the original tool would write it: with no chain and no signature. */
export function addEvent(repo, idea_id, event, fields = {}) {
  const envelope = { schema_version: 1, event_id: `evt-${randomBytes(12).toString('hex')}`, actor: 'ann' };
  const timestamp = `${new Date().toISOString().slice(0, 19)}Z`;
  appendFileSync(repo.ledger, `${JSON.stringify({ ...envelope, timestamp, idea_id, event, ...fields })}\n`);
  return idea_id;
}

/** A repository whose `propose` and `status` use its files and start no command, for tests of what lies between. */
export function quickRepo(world, options?) {
  const repo = world.repo(options);
  return Object.assign(repo, {
    propose: (title = 'A change', more = {}) =>
      addEvent(repo, `idea-${randomBytes(6).toString('hex')}`, 'idea_proposed', {
        candidate: { title, summary: 'Change the app.', ...more },
      }),
    status: (id) => JSON.parse(read(repo.path, '.e3d-pilot/ideas', id, 'idea.json')).status,
  });
}

/** A config for runs whose panels play no part in the test. */
export const SMALL = { providers: { draft: 'a', negotiate: ['a'], review: ['b'] }, max_repair_rounds: 0 };
