import { appendFileSync, existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { PROJECT } from '../scripts/scratch.ts';
import { MERGED, SAMPLE, sampleRepo } from './support/sample.ts';
import { expectRefusal, read, useWorld, write } from './support/world.ts';

const world = useWorld();
const HEAD = '1337d8ce56df8f116e688e745d9d9b4f39dafdd9';

const linesOf = (path) =>
  read(path)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

async function command(name, ...args) {
  const program = join(PROJECT, `dist/${name}.cjs`);
  return JSON.parse((await execa(process.execPath, [program, ...args], { env: world.env, extendEnv: false })).stdout);
}

let serial = 0;
const eventLine = (idea_id, event, fields = {}) => {
  const event_id = `evt-${String(++serial).padStart(24, '0')}`;
  const envelope = { schema_version: 1, event_id, idea_id, event, timestamp: '2027-02-01T00:00:00Z', actor: 'me' };
  return `${JSON.stringify({ ...envelope, ...fields })}\n`;
};

describe("the original tool's ledger", () => {
  test('is traced and queried', async () => {
    const repo = sampleRepo(world);
    const trace = await repo.json(['provenance', 'trace', '940a']);
    expect(trace).toMatchObject({
      proposed: [{ actor: 'system', model: null }],
      produced: [{ repo: '.', commit: HEAD, pr: null, relation: 'produced_commit' }],
      observed: [],
      outcomes: [{ data: { window: '7d' } }],
      failure: [{ stage: 'execute', nearest_prior_context: { text: 'Build it' } }],
      runs: [],
      usage: null,
    });
    expect(trace.decisions.map(({ relation }) => relation.replace('decided:', '')).join()).toBe(
      'implementation_approved,implementation_retry_approved,merge_approved,changes_requested,merge_approved',
    );
    expect((await repo.pilot(['provenance', 'trace', MERGED])).stdout).toMatch(
      /requested changes at 1337.*: Tighten scope/,
    );

    const query = (name) => repo.json(['provenance', 'query', name]);
    expect((await query('lineage')).map((row) => [row.status_summary, row.has_outcome])).toEqual([
      ['rejected', false],
      ['no_activity', false],
      ['shipped', true],
      ['in_progress', false],
    ]);
    expect(await query('failures')).toMatchObject([{ idea_id: MERGED, title: 'Feature 1 from claude' }]);
    expect([await query('reversals'), await query('cross-repo')]).toEqual([[], []]);
    const adopted = { outcome: { targets: [{ final_pr_head_sha: 'a'.repeat(40) }, 'a bare string'] } };
    const story = [['pr_adopted', adopted], ['changes_requested'], ['changes_requested']];
    appendFileSync(repo.ledger, story.map((step) => eventLine('idea-8decb1a4a9dd', ...step)).join(''));
    expect(await query('reversals')).toMatchObject([{ changes_requested_count: 2, final_status: 'changes_requested' }]);
    const unexplained = ['implementation_started', 'implementation_failed'];
    appendFileSync(repo.ledger, unexplained.map((event) => eventLine('idea-8decb1a4a9dd', event)).join(''));
    expect((await repo.pilot(['provenance', 'query', 'failures'])).stdout).toContain('no reason was recorded');
    expect((await repo.pilot(['provenance', 'query', 'lineage'])).stdout).toMatch(
      /8dec\w+ +shipped_externally +no +yes/,
    );
    expectRefusal(await repo.pilot(['provenance', 'query', 'all']), /Unknown query "all"\. Use one of: lineage/);
  });

  test('is exported the same each time, in formats in which its text stays text', async () => {
    const repo = sampleRepo(world);
    const manifest = await repo.json(['provenance', 'export']);
    const first = read(manifest.path);
    expect(manifest).toMatchObject({
      nodes_by_type: { actor: 2, idea: 4, target_commit: 1 },
      edges_by_relation: { proposed_by: 4, failed: 1, produced_commit: 1, reported_outcome: 1 },
      max_degree: { node_id: `idea:${MERGED}` },
      graph_size_bytes: first.length,
      source_events_count: 16,
    });
    expect(manifest).toMatchObject(JSON.parse(read(repo.path, '.e3d-pilot/provenance.manifest.json')));
    expect(linesOf(manifest.path).find(({ relation }) => relation === 'produced_commit')).toMatchObject({
      edge_id: `edge:evt-28850dd9f53cef1e83951abb:produced_commit:target_commit:.@${HEAD}`,
      source: '.e3d-pilot/events.jsonl#evt-28850dd9f53cef1e83951abb',
      confidence: 'observed',
    });
    expect(read((await repo.json(['provenance', 'export', '--out', 'out/graph.jsonl'])).path)).toBe(first);
    expect(repo.git('status', '--porcelain', '--untracked-files=all')).not.toContain('provenance');
    symlinkSync('.e3d-pilot', join(repo.path, 'link'));
    for (const out of [repo.ledger, 'link/.gitattributes', '.git/config'])
      expectRefusal(await repo.pilot(['provenance', 'export', '--out', out]), /own files/);
    expectRefusal(await repo.pilot(['provenance', 'export', '--out', 'app.txt/graph']), /Cannot export/);
    expect(read(repo.ledger)).toBe(read(SAMPLE, 'events.jsonl'));

    const id = await repo.propose('"]; <b>x</b> \\N `%%{init} direction LR');
    const drawn = async (format) => (await repo.pilot(['provenance', 'trace', id, '--format', format])).stdout;
    expect((await drawn('mermaid')).split('\n')[2]).toMatch(/^ {2}n1\["(?:[\w .]|#\d+;)+direction#32;LR"\]$/);
    expect(await drawn('dot')).toContain('n1 [label="idea: \\"]; <b>x</b> \\\\N `%%{init} direction LR"];');
    const prov = JSON.parse(read((await repo.json(['provenance', 'export', '--format', 'prov-json'])).path));
    expect(Object.values(prov.wasDerivedFrom)).toMatchObject([
      { 'prov:usedEntity': `e3d:idea/${MERGED}`, 'prov:generatedEntity': `e3d:target_commit/%2E@${HEAD}` },
    ]);
    expect(Object.keys(prov.entity)).toContain(`e3d:target_commit/%2E@${HEAD}`);
  });
});

describe("the original tool's runs", () => {
  const fence = (tag, text) => `\`\`\`${tag}\n${text}\n\`\`\`\n\n`;
  const round = (number, spec) => `## Round ${number}\n\n### Draft Before Round\n\n${fence('text', spec)}`;
  const turn = (seat, status, spec?, raw = '') =>
    `### Reviewer ${seat}\n\nStatus: ${status}\n\nReason: It is ${status}.\n\n${spec ? `Replacement Spec:\n\n${fence('spec', spec)}` : ''}Raw Response:\n\n${fence('text', raw)}`;

  test('give objection records and agreement, from logs and reply files', async () => {
    const root = world.fresh('copy');
    const file = (name, text) => write(join(root, '.e3d-pilot/runs', name), text);
    const draft = '# Cache\n\n```sh\nmake\n```\n\n## Round 7\n\nSee:\n\n### Reviewer 3: nobody\n\nStatus: approved';
    const [second, third] = [`${draft}\nExpire it.\nLog it.`, `${draft}\nExpire it.`];
    const listed = '---OBJECTIONS---\n- severity: nit\n  what_goes_wrong: Logs are noisy';
    const log = [
      '# Negotiation Log\n\n',
      round(1, draft) + turn('1: x', 'revise', second) + turn('2: y', 'revise', third, listed),
      '## Final Outcome\n\nNeeds a person.\n\n',
      round(1, third) + turn('1: x', 'approved') + turn('2: y', 'failed'),
    ].join('');
    file('old/negotiation-log.md', log.replaceAll('\n', '\r\n'));
    file('old/spec-final.md', `${third}\n`);
    file('odd/negotiation-log.md', 'Nothing here.');
    const backfill = (...flags) => command('e3d-objections-backfill', '--repo', root, ...flags);
    const records = join(root, '.e3d-pilot/runs/old/negotiation-objections.jsonl');
    expect(await backfill('--dry-run')).toMatchObject({ written: 1, records: 3, unreadable: ['odd'] });
    expect(existsSync(records)).toBe(false);
    await backfill();
    const made = linesOf(records);
    expect(made).toMatchObject([
      { invocation: 1, provider: 'x', changed: true, lines_added: 2, survives_in_final: 0.5, backfilled: true },
      {
        spec_before_sha: made[0].spec_after_sha,
        lines_removed: 1,
        objections: [{ what_goes_wrong: 'Logs are noisy' }],
      },
      { invocation: 2, round: 1, status: 'approved', changed: false, spec_before_sha: made[1].spec_after_sha },
    ]);
    expect(await backfill()).toMatchObject({ written: 0, skippedExisting: 1 });
    expect(await backfill('--force')).toMatchObject({ written: 1 });
    expect(linesOf(records)).toEqual(made);

    file('new/negotiate-round-1-reviewer-1-x-response.md', '---STATUS---\nstatus: approved\nreason: ok');
    file('new/negotiate-round-1-reviewer-2-grok-build-response.md', '---STATUS---\nstatus: revise\nreason: racy');
    file('new/review-provider-x.md', '---VERDICT---\nstatus: approved\nreason: ok');
    file('new/review-provider-y.md', 'Looks good to me.');
    expect(await command('e3d-provenance-agreement', '--repo', root)).toMatchObject({
      by_provider: { x: { negotiate_rounds: 3, approved: 2, revise: 1, approval_rate: 0.6667 } },
      by_provider_pair: { 'grok-build|x': { agree: 0, disagree: 1 }, 'x|y': { agree: 1, disagree: 0 } },
      disagreements: [{ run_id: 'new', round: 1, providers: [{ reason: 'racy' }, { provider: 'x' }] }],
      skipped_malformed_files: 1,
    });
  });

  test('explain a commit that has no trailers', async () => {
    const repo = sampleRepo(world);
    const run = '.e3d-pilot/runs/impl-940ab40e2e79-repo-20270102071241';
    write(join(repo.path, run, 'csr-manifest-rows.tsv'), 'then\tspec.md\t1\tAdd it\tcodex\tmini\texec\t0\t0\n');
    write(join(repo.path, 'app.txt'), 'one\ntwo\n');
    repo.git('commit', '-m', 'Feature 1', 'app.txt');
    write(repo.ledger, read(repo.ledger).replaceAll(HEAD, repo.git('rev-parse', 'HEAD')));
    expect((await repo.pilot(['why', 'app.txt:2:7'])).stdout).toMatch(
      /Written by e3d-pilot, with codex \(mini\).*Task phase-1: Add it.*Build it.*revenue=42/s,
    );
  });
});
