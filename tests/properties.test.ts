import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseReview } from '../src/core/asks/execute.ts';
import { parseSeatReply, parseSynthesis } from '../src/core/debate/replies.ts';
import { parseSlate } from '../src/core/discovery/slate.ts';
import { UserError } from '../src/core/errors.ts';
import { guardViolations } from '../src/core/guards.ts';
import { candidateSchema } from '../src/core/ideas/candidate.ts';
import { isSettled, PUBLISHED } from '../src/core/ideas/lifecycle.ts';
import { pullIn } from '../src/core/ideas/pull.ts';
import { parseNegotiation, parseObjections } from '../src/core/objections.ts';
import { linesOf, specFence, Unreadable } from '../src/core/replies.ts';
import { parseSpec } from '../src/core/spec.ts';
import { approvalDigest, newEvent } from '../src/ledger/identity.ts';
import { replay } from '../src/ledger/replay.ts';
import { eventsFor } from '../src/pipeline/gate.ts';
import { eventAfter } from '../src/pipeline/observe.ts';
import { canonical, sha256 } from '../src/system/digest.ts';

const holds = (numRuns, ...property) => fc.assert(fc.property(...property), { seed: 20270102, numRuns });

describe('the lifecycle, under any order of decisions, runs, pushes and syncs', () => {
  const nowhere = join(tmpdir(), 'e3d-no-such-folder');
  const sign = (purpose, content) => sha256(purpose + canonical(content));
  const signer = { sign, verify: (purpose, content, signature) => signature === sign(purpose, content) };
  const event = (type, fields = {}) => newEvent({ idea_id: 'idea-000000000000', event: type, actor: 'me', ...fields });
  const DECISIONS = ['approve', 'revoke', 'implement', 'request-changes', 'follow-up', 'approve-merge', 'merge'];
  // The moves that end an idea are rare, or few sequences would get far.
  const move = fc.oneof(
    { weight: 60, arbitrary: fc.constantFrom(...DECISIONS, 'pass', 'pass', 'fail', 'push', 'sync') },
    { weight: 1, arbitrary: fc.constantFrom('reject', 'close') },
  );

  test('starts no work without an approval, and merges only a head that was approved', () => {
    const reached = new Set();
    holds(200, fc.array(move, { minLength: 30, maxLength: 80 }), (moves) => {
      const events = [event('idea_proposed', { candidate: candidateSchema.parse({ title: 'An idea' }) })];
      const pull = {
        repo: '/r',
        publish_backend: 'local',
        pr_url: null,
        pr_number: null,
        branch: 'b',
        base_branch: 'main',
        head_sha: '',
      };
      const person = { approved: false, head: undefined };
      let before = 'implemented';
      for (const [serial, name] of moves.entries()) {
        const history = replay(events);
        const { status } = history.idea;
        expect(history.conflicts).toEqual([]);
        reached.add(status);
        if (isSettled(status)) break;
        if (status === 'implementing') expect(person.approved).toBe(true);
        if (status === 'approved_for_merge') expect(history.idea.merge_approval.head_sha).toBe(person.head);

        if (name === 'push' || (name === 'pass' && status === 'implementing')) pull.head_sha = `head-${serial}`;
        if (name === 'pass' && status === 'implementing') {
          events.push(
            event('implementation_completed', {
              outcome: { targets: [{ ...pull, final_pr_head_sha: pull.head_sha }] },
            }),
          );
          person.head = undefined;
        } else if (name === 'fail' && status === 'implementing') {
          events.push(
            pullIn(events) ? event('revision_failed', { restore_status: before }) : event('implementation_failed'),
          );
        } else if (['sync', 'close'].includes(name) && PUBLISHED.includes(status)) {
          const news = eventAfter(history.idea, { ...pull, pr_state: name === 'sync' ? 'open' : 'closed' });
          if (news) events.push(news);
          if (name === 'sync')
            expect([undefined, pull.head_sha]).toContain(replay(events).idea.merge_approval?.head_sha);
        } else if ([...DECISIONS, 'reject'].includes(name)) {
          const decision = {
            signal: name,
            request_id: `request-${serial}`,
            actor: 'me',
            digest: approvalDigest(history.idea),
            job: ['implement', 'follow-up', 'merge'].includes(name) ? `job-${serial}` : undefined,
            pull: { ...pull },
            seen: pullIn(events)?.head_sha,
            causes: [`cause-${serial}`],
          };
          try {
            events.push(...eventsFor(decision, history, { repo: nowhere, home: nowhere, signer }));
          } catch (error) {
            if (error instanceof UserError) continue;
            throw error;
          }
          if (name === 'implement' || name === 'follow-up')
            before = status === 'implementing' ? 'changes_requested' : status;
          if (name === 'approve') person.approved = true;
          if (name === 'approve-merge') person.head = pull.head_sha;
          if (name === 'revoke' && status !== 'approved_for_merge') person.approved = false;
          if (name === 'revoke' || name === 'request-changes') person.head = undefined;
          if (name === 'merge') {
            expect(pull.head_sha).toBe(person.head);
            events.push(event('merge_completed'));
          }
        }
      }
      // A union merge may repeat lines.
      expect(replay([...events, ...events]).idea).toEqual(replay(events).idea);
    });
    expect([...reached]).toEqual(
      expect.arrayContaining(['merged', 'closed', 'rejected', 'changes_requested', 'implementation_failed']),
    );
  });
});

describe('the guards', () => {
  const step = fc
    .string({ minLength: 1, unit: fc.constantFrom(...'aB.é -_[]()+!*\n\\$^{},') })
    .filter((name) => !/^\.\.?$/.test(name));
  const path = fc.array(step, { minLength: 1, maxLength: 4 }).map((steps) => steps.join('/'));
  const change = fc.record({
    path: path.map((rest) => `src/${rest}`),
    lines: fc.nat(60),
    bytes: fc.nat(60_000),
    submodule: fc.constant(false),
    symlink: fc.constant(false),
  });
  const changes = fc.array(change, { maxLength: 8 });

  test('stop any file under a protected folder, however it is named and whatever comes with it', () => {
    const glob = fc.constantFrom('secrets', 'secrets/', './secrets', '/secrets', 'secrets/*', 'secrets/**', 'sec*');
    holds(500, glob, path, change, changes, (glob, rest, touched, others) => {
      const settings = { protectedPaths: [glob] };
      expect(guardViolations(others, settings)).toEqual([]);
      expect(guardViolations([...others, { ...touched, path: `Secrets/${rest}` }], settings)).toHaveLength(1);
    });
  });

  test('know a protected name however its accents are stored', () => {
    const touched = { path: 'clés/a'.normalize('NFD'), lines: 1, bytes: 1 };
    expect(guardViolations([touched], { protectedPaths: ['clés'.normalize('NFC')] })).toHaveLength(1);
  });

  test('never pass a change by making it larger', () => {
    holds(300, changes, changes, fc.nat(8), fc.nat(200), (some, more, maxFiles, maxLines) => {
      const broken = (all) => guardViolations(all, { protectedPaths: [], maxFiles, maxLines }).length;
      expect(broken([...more, ...some])).toBeGreaterThanOrEqual(broken(some));
      if (some.length > maxFiles || some.reduce((sum, { lines }) => sum + lines, 0) > maxLines)
        expect(broken(some)).toBeGreaterThan(0);
    });
  });
});

describe('reply parsers', () => {
  const PIECES = [
    '---VERDICT---',
    '---STATUS---',
    '---OBJECTIONS---',
    '---IDEATE-STATUS---',
    'status: blocked',
    'status: revise',
    'status:',
    'reason: x',
    'severity: nit',
    'what_goes_wrong: y',
    'POSITION: p',
    'FINAL ANSWER: f',
    'CONSENSUS: full',
    'DISSENT:',
    '### Candidate 1: t',
    'selected: candidate-9',
    '```spec',
    '```',
    '# Title',
    '## Phase 1 - x',
    '<!-- pilot:after=x -->',
    '',
  ];
  const reply = (...more) =>
    fc.array(fc.oneof(fc.constantFrom(...PIECES, ...more), fc.string({ unit: 'grapheme' })), { size: 'medium' });
  const PARSERS = [
    parseReview,
    parseNegotiation,
    parseObjections,
    parseSeatReply,
    parseSynthesis,
    parseSlate,
    parseSpec,
    (text) => specFence(linesOf(text)),
  ];

  function outcome(parse, text) {
    try {
      return parse(text);
    } catch (error) {
      if (error instanceof Unreadable) return 'unreadable';
      throw error;
    }
  }

  test('read any text or call it unreadable, the same with CRLF', () => {
    holds(300, reply('status: approved'), (lines) => {
      for (const parse of PARSERS) expect(outcome(parse, lines.join('\r\n'))).toEqual(outcome(parse, lines.join('\n')));
    });
  });

  test('find no approval where none is stated', () => {
    holds(500, reply('status: not approved', 'status: <approved or blocked>', 'I approved it'), (lines) => {
      for (const parse of [parseReview, parseNegotiation])
        expect(outcome(parse, lines.join('\n')).status).not.toBe('approved');
    });
  });
});
