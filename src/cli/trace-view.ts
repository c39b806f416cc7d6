import type { QueryAnswer, Trace } from '../app/provenance.ts';
import { shortSha } from '../core/ideas/pull.ts';
import { referenceText } from '../core/provenance/evidence.ts';
import { objectionsOf, type Review } from '../core/provenance/run.ts';
import type { LedgerTrace } from '../core/provenance/trace.ts';
import { count, oneLine } from '../core/text.ts';
import { table } from './output.ts';
import { type Branch, listed, node, section, spentText, tree, voice } from './tree.ts';

const DECISIONS: Record<string, string> = {
  decision: 'decided',
  finding: 'found',
  'decided:implementation_approved': 'approved the implementation',
  'decided:implementation_approval_confirmed': 'confirmed the approval',
  'decided:implementation_retry_approved': 'approved another try',
  'decided:idea_rejected': 'rejected it',
  'decided:idea_revoked': 'revoked the approval',
  'decided:pr_adopted': 'adopted the pull request',
  'decided:changes_requested': 'requested changes',
  'decided:merge_approved': 'approved the merge',
  'decided:merge_retry_approved': 'approved the merge again',
  'decided:merge_approval_invalidated': 'voided the merge approval',
  'decided:idea_closed': 'closed it',
  'decided:idea_reverted': 'marked it as reverted',
};

export function remarkLine({
  timestamp,
  actor,
  relation,
  text,
  head_sha,
  evidence_ref,
}: LedgerTrace['decisions'][0]): string {
  const head = head_sha ? ` at ${shortSha(String(head_sha))}` : '';
  const evidence = evidence_ref ? ` [${referenceText(evidence_ref)}]` : '';
  return `${timestamp} ${actor} ${DECISIONS[relation] ?? relation}${head}${text ? `: ${oneLine(text, 200)}` : ''}${evidence}`;
}

export const proposalLine = ({ timestamp, actor, model }: LedgerTrace['proposed'][0]): string =>
  `Proposed ${timestamp} by ${model ?? actor}`;

export const debateBranch = ({ final_answer, consensus, dissent, evidence_ref }: LedgerTrace['debates'][0]): Branch =>
  node(
    `Debate (consensus: ${consensus}): ${oneLine(final_answer)}`,
    dissent !== null && `Dissent: ${dissent || 'none'}`,
    Boolean(evidence_ref) && `Transcript: ${referenceText(evidence_ref)}`,
  );

export function outcomeLine({ timestamp, data }: LedgerTrace['outcomes'][0]): string {
  const metrics = (data.metrics ?? []).map(({ key, value }) => `${key}=${value}`);
  return `${timestamp} (${data.window}): ${listed(...metrics, data.note as string)}`;
}

export const reviewLine = ({ provider, status, reason }: Review): string => `${provider} ${status}: ${reason}`;

export const costLine = ({ usage, uncosted_runs: { length } }: Pick<Trace, 'usage' | 'uncosted_runs'>): string | null =>
  usage &&
  listed(`Cost: ${spentText(usage)}`, length && `not counting ${count(length, 'run')} with no cost recorded here`);

const commitLine = ({ repo, commit, pr, merged }: LedgerTrace['produced'][0]): string =>
  listed(`${repo === '.' ? '' : `${repo}@`}${shortSha(commit)}`, merged && 'the merge', pr !== null && String(pr));

const failureLine = ({ timestamp, stage, reason }: NonNullable<LedgerTrace['failure']>[0]): string =>
  `${timestamp} ${stage ? `${stage}: ` : ''}${oneLine(String(reason ?? 'no reason was recorded'), 200)}`;

function runBranch(run: Trace['runs'][0]): Branch {
  const failed = run.checks.filter(({ passed }) => !passed);
  const objections = run.negotiation.flatMap(objectionsOf);
  const rounds = run.negotiation.at(-1)?.round ?? 0;
  return node(
    listed(run.run_id, run.state, run.usage && spentText(run.usage)),
    run.spec &&
      listed(`Spec: ${run.spec.title}`, rounds && count(rounds, 'round'), count(objections.length, 'objection')),
    ...run.tasks.map((task) =>
      listed(
        `Task ${task.task}: ${task.title}`,
        `by ${voice(task)}`,
        task.commit ? shortSha(task.commit) : task.status,
      ),
    ),
    run.checks.length > 0 &&
      node(
        `Guards and checks: ${run.checks.length - failed.length} of ${run.checks.length} passed`,
        ...failed.map(({ task, reason }) => `${task ?? 'The whole change'}: ${reason}`),
      ),
    section('Reviews', run.reviews.map(reviewLine)),
  );
}

export function renderTrace(trace: Trace): string {
  const { debates, signals, failure = [] } = trace;
  const decisions = trace.decisions.filter(({ event_id }) => !debates.some((debate) => debate.event_id === event_id));
  const refused = signals.filter(({ accepted }) => accepted === false);
  return tree(
    node(
      `${trace.idea_id} (${trace.status}): ${trace.title ?? '(no title)'}`,
      ...trace.proposed.map(proposalLine),
      ...debates.map(debateBranch),
      section('Decisions', decisions.map(remarkLine)),
      section(
        refused.length > 10 ? `The last 10 of ${refused.length} refused signals` : 'Refused signals',
        refused.slice(-10).map(({ at, signal, actor, reason }) => `${at} ${listed(signal, actor)}: ${reason}`),
      ),
      section('Findings', trace.findings.map(remarkLine)),
      section('Runs', [...(trace.source_run ? [trace.source_run] : []), ...trace.runs].map(runBranch)),
      section('Failures', failure.map(failureLine)),
      section('Commits that e3d-pilot produced', trace.produced.map(commitLine)),
      section('Commits that it only observed', trace.observed.map(commitLine)),
      section('Outcomes', trace.outcomes.map(outcomeLine)),
      costLine(trace),
    ),
  );
}

function queryTable({ name, rows }: QueryAnswer): [headings: string[], cells: string[][]] {
  const yes = (holds?: boolean): string => (holds ? 'yes' : 'no');
  switch (name) {
    case 'lineage':
      return [
        ['SUMMARY', 'PRODUCED', 'OBSERVED', 'OUTCOME'],
        rows.map((row) => [
          row.status_summary,
          ...[row.has_produced_commit, row.has_observed_commit, row.has_outcome].map(yes),
        ]),
      ];
    case 'reversals':
      return [
        ['CHANGE REQUESTS', 'STATUS'],
        rows.map((row) => [String(row.changes_requested_count), row.final_status]),
      ];
    case 'failures':
      return [
        ['STATUS', 'FAILURES', 'LAST'],
        rows.map(({ status, failure = [] }) => [
          status,
          String(failure.length),
          oneLine(failure.map(failureLine).at(-1) ?? '', 80),
        ]),
      ];
    case 'cross-repo':
      return [
        ['PROPOSED', 'ACTUAL', 'MATCHES'],
        rows.map((row) => [oneLine(row.proposed_repos.join()), oneLine(row.actual_repos.join()), yes(row.matches)]),
      ];
  }
}

export function renderQuery(answer: QueryAnswer): string {
  if (answer.rows.length === 0) return 'No ideas match.';
  const [headings, cells] = queryTable(answer);
  const rows = answer.rows.map(({ idea_id, title }, index) => [
    idea_id,
    ...(cells[index] ?? []),
    oneLine(title ?? '', 60),
  ]);
  return table([['ID', ...headings, 'TITLE'], ...rows]);
}
