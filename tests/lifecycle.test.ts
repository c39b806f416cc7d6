import { describe, expect, test } from 'vitest';
import { applyEvent, illegality } from '../src/core/ideas/apply.ts';
import { candidateSchema } from '../src/core/ideas/candidate.ts';
import { STATUSES } from '../src/core/ideas/lifecycle.ts';
import { approvalDigest, ideaIdOf, newEvent } from '../src/ledger/identity.ts';

const event = (type, fields = {}) => newEvent({ idea_id: 'idea-000000000000', event: type, actor: 'me', ...fields });
const proposed = applyEvent(
  undefined,
  event('idea_proposed', { candidate: candidateSchema.parse({ title: 'Idea 1', summary: 'demo' }) }),
);
const at = (status) => ({ ...proposed, status });

const MERGING = 'approved_for_merge partially_merged';
const OPEN = `implemented changes_requested merge_failed ${MERGING}`;
const SAME = undefined;

describe('the lifecycle', () => {
  test.each([
    ['idea_proposed', '', SAME],
    ['implementation_approved', 'proposed', 'approved_for_implementation'],
    ['idea_rejected', 'proposed', 'rejected'],
    ['implementation_started', 'approved_for_implementation changes_requested', 'implementing'],
    ['implementation_completed', 'implementing', 'implemented'],
    ['implementation_failed', 'implementing', 'implementation_failed'],
    ['implementation_retry_approved', 'implementation_failed', 'implementing'],
    ['idea_revoked', 'approved_for_implementation implementation_failed', 'proposed'],
    ['pr_adopted', 'proposed', 'implemented'],
    ['follow_up_started', 'implemented approved_for_merge', 'implementing'],
    ['revision_failed', 'implementing', 'implemented'],
    ['changes_requested', 'implemented approved_for_merge merge_failed changes_requested', 'changes_requested'],
    ['merge_approved', 'implemented changes_requested', 'approved_for_merge'],
    ['merge_retry_approved', 'merge_failed', 'approved_for_merge'],
    ['merge_approval_invalidated', `${MERGING} merge_failed`, 'implemented'],
    ['merge_approval_renewed', 'partially_merged', SAME],
    ['merge_target_merged', MERGING, SAME],
    ['merge_target_failed', MERGING, SAME],
    ['merge_completed', MERGING, 'merged'],
    ['merge_partially_completed', OPEN, 'partially_merged'],
    ['merge_failed', MERGING, 'merge_failed'],
    ['merge_observed_external', OPEN, 'merged'],
    ['idea_closed', OPEN, 'closed'],
    ['forge_sync', `${OPEN} merged`, SAME],
    ['idea_reverted', 'merged', 'reverted'],
    ['outcome_recorded', `${OPEN} implementation_failed merged closed reverted`, SAME],
    ['project_tracking_synced', STATUSES.join(' '), SAME],
    ['note_appended', STATUSES.join(' '), SAME],
    ['constructor', '', SAME],
  ])('allows %s only from: %s', (type, from, to) => {
    const next = event(type, { restore_status: 'implemented' });
    const allowed = STATUSES.filter((status) => !illegality(at(status), next));
    expect(allowed.toSorted().join(' ')).toBe(from.split(' ').sort().join(' '));
    for (const status of allowed) expect(applyEvent(at(status), next).status).toBe(to ?? status);
  });

  test('merges observations by pull request, and voids a merge approval', () => {
    const seen = (pr_number, head_sha) => ({ repo: '/r', pr_url: null, pr_number, head_sha });
    const idea = [
      event('forge_sync', { observations: [seen(1, 'old'), seen(2, 'other')] }),
      event('merge_approved', { approval_digest: 'd' }),
      event('merge_approval_invalidated', { restore_status: 'implemented', observations: [seen(1, 'new')] }),
    ].reduce(applyEvent, at('implemented'));
    expect(idea).toMatchObject({ merge_approval: null, forge: { targets: [seen(1, 'new'), seen(2, 'other')] } });
  });

  test("matches the original tool's id and digest", () => {
    expect(ideaIdOf('/srv/demo', 'run-1', 'candidate-1')).toBe('idea-510245a638e1');
    expect(approvalDigest(proposed)).toBe('635df780939da523c701606ccafaaf08fc61526c0f58ee7989c1bd1bae85ab46');
  });
});
