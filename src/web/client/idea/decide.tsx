import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Dossier, Step } from '../../../app/dossier.ts';
import type { PullDiff } from '../../../app/pull-diff.ts';
import { to, withQuery } from '../api.ts';
import type { Tab } from '../pages/idea.tsx';
import { Button, Sha } from '../parts/bits.tsx';
import { Problem } from '../parts/page.tsx';
import { useAction } from '../use-action.ts';

interface DecideProps {
  address: string;
  dossier: Dossier;
  tab: Tab;
  /** The diffs that are on the screen. A merge is bound to their heads, and to nothing that the page has from elsewhere. */
  diffs?: PullDiff[];
  onDecided(): Promise<void>;
  onRefused?(): void;
}

interface Choice {
  label: string;
  done?: string;
  body?: object;
  /** What to say when it has no note. */
  needsNote?: string;
  danger?: boolean;
}

/** A step that lets work go on is offered only beside what it is bound to. */
const READ_FIRST: Partial<Record<Step, [Tab, string]>> = {
  approve: ['overview', 'Read the idea'],
  resume: ['spec', 'Read the spec'],
  'approve-merge': ['changes', 'Review the changes'],
  merge: ['changes', 'Review the changes'],
};

const WAITS = {
  'go-ahead': 'The run has stopped for you to read its plan. With guidance, it plans again and stops once more.',
  agreement: 'The negotiators cannot agree. Resume with guidance that settles it, or edit the spec.',
  verdict: 'A reviewer gave no verdict, which never counts as approval. Resume to ask again.',
  budget: 'The run has met a daily cap. Resume it once there is room.',
};

function choicesFor(
  { dossier: { run, live_job, steps, work_seen }, diffs }: DecideProps,
  planFirst: boolean,
  keepBase: boolean,
): Record<Step, Choice[]> {
  const start = { stopBefore: planFirst ? 'execute' : undefined };
  const head = diffs && {
    headSha: diffs.map(({ head_sha }) => head_sha).join(),
    base: diffs.map(({ base_branch }) => base_branch).join(),
  };
  const work = { workSeen: work_seen };
  const needsNote = 'Say what is to be changed.';
  return {
    approve: [
      { label: 'Approve and implement', done: 'Approved. The run has started.', body: { implement: true, ...start } },
      { label: 'Approve only', done: 'Approved.' },
    ],
    implement: [
      { label: steps.includes('repair') ? 'Start afresh' : 'Implement', done: 'The run has started.', body: start },
    ],
    repair: [
      {
        label: `Retry from ${run?.stage}`,
        done: 'The run goes on.',
        body: { runId: run?.id, fromStage: run?.stage },
      },
    ],
    resume: [{ label: 'Resume', done: 'The run goes on.', body: { specDigest: run?.spec_sha256, keepBase } }],
    'approve-merge': head ? [{ label: 'Approve merge', done: 'The merge is approved.', body: head }] : [],
    merge: head ? [{ label: 'Merge', done: 'The merge has started.', body: head }] : [],
    'request-changes': [{ label: 'Request changes', done: 'Changes are requested.', body: work, needsNote }],
    reject: [{ label: 'Reject', done: 'Rejected.', needsNote: 'A rejection needs a reason.', danger: true }],
    revoke: [{ label: 'Revoke the approval', done: 'The approval is revoked.', body: work }],
    cancel: [
      { label: live_job ? 'Stop the run' : 'Cancel the run', done: 'The run has ended.', body: work, danger: true },
    ],
    sync: [{ label: 'Sync with the forge' }],
  };
}

export function Decide(props: DecideProps): VNode | null {
  const { address, dossier, tab, diffs, onDecided } = props;
  const { idea, steps, waiting, live_job, run } = dossier;
  const [action, note] = [useAction(props.onRefused), useRef<HTMLTextAreaElement>(null)];
  const [[planFirst, setPlanFirst], [keepBase, setKeepBase]] = [useState(false), useState(false)];
  // A refusal was about what the page showed then. The note that was typed stays.
  useEffect(() => void (action.error && action.fail('')), [dossier]);
  if (steps.length === 0) return null;
  const choices = choicesFor(props, planFirst, keepBase);

  async function choose(step: Step, { body, needsNote, done }: Choice): Promise<void> {
    const text = note.current?.value.trim() || undefined;
    if (needsNote && !text) {
      note.current?.focus();
      return action.fail(needsNote);
    }
    const path = live_job ? to`/jobs/${live_job}/stop` : `${address}/${step}`;
    await action.send(path, step === 'sync' ? {} : { digest: idea.approval_digest, note: text, ...body }, async () => {
      if (note.current && step !== 'sync') note.current.value = '';
      await onDecided();
      return done;
    });
  }

  const offer = (step: Step, index: number): VNode[] => {
    const [needed, invitation] = READ_FIRST[step] ?? [tab];
    if (needed !== tab && (step !== 'resume' || run?.spec_sha256)) {
      return [
        <a key={step} class={index === 0 ? 'button primary' : 'button'} href={withQuery(address, { tab: needed })}>
          {invitation}
        </a>,
      ];
    }
    return choices[step].map((choice, rank) => (
      // Keyed, so that the focus never passes from one decision to the next.
      <Button
        key={choice.label}
        action={action}
        kind={choice.danger ? 'danger' : index + rank === 0 ? 'primary' : undefined}
        onClick={() => choose(step, choice)}
      >
        {choice.label}
      </Button>
    ));
  };
  const merging = diffs && (steps.includes('approve-merge') || steps.includes('merge'));
  return (
    <div class="card decide">
      <h2>{live_job ? 'Under way' : 'Your decision'}</h2>
      {waiting && <p>{WAITS[waiting.for]}</p>}
      {merging && (
        <div>
          <p>{diffs.length > 1 ? 'It holds only for these commits:' : 'It holds only for this commit:'}</p>
          {diffs.map(({ head_sha, base_branch }, index) => (
            <p key={head_sha}>
              {dossier.parts[index]?.name} <Sha of={head_sha} /> into <code>{base_branch}</code>
            </p>
          ))}
        </div>
      )}
      {!live_job && (
        <textarea
          ref={note}
          rows={2}
          aria-label={waiting ? 'Guidance' : 'Note'}
          placeholder={waiting ? 'Guidance for the models' : 'A note, or your reason'}
        />
      )}
      {(steps.includes('implement') || (steps.includes('approve') && tab === 'overview')) && (
        <label class="check">
          <input type="checkbox" checked={planFirst} onChange={() => setPlanFirst(!planFirst)} /> Show me the plan first
        </label>
      )}
      {waiting?.for === 'go-ahead' && (keepBase || action.error?.includes('--keep-base')) && (
        <label class="check">
          <input type="checkbox" checked={keepBase} onChange={() => setKeepBase(!keepBase)} /> Go on from the old commit
        </label>
      )}
      {steps.flatMap(offer)}
      <Problem>{action.error}</Problem>
    </div>
  );
}
