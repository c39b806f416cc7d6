import type { VNode } from 'preact';
import type { Dossier } from '../../../app/dossier.ts';
import { Pre } from '../parts/markdown.tsx';
import { Problem } from '../parts/page.tsx';
import { within } from '../words.ts';

export function Failure({ dossier: { idea, run } }: { dossier: Dossier }): VNode | null {
  if (!idea.status.endsWith('_failed') && idea.status !== 'partially_merged') return null;
  const last = idea.events.findLast(({ event }) => event.endsWith('_failed'));
  const { failure, repo } = last?.outcome?.targets?.find(({ failure }) => failure) ?? {};
  const where = idea.workspace_kind === 'fleet' ? repo?.split('/').at(-1) : undefined;
  return (
    <>
      <Problem>
        {failure
          ? `${within(where, `It failed at ${failure.stage}`)}: ${failure.reason}`
          : `It failed: ${last?.note ?? last?.outcome?.failure_reason ?? 'no reason is recorded'}`}
      </Problem>
      {idea.status === 'implementation_failed' && run?.output && <Pre text={run.output} />}
    </>
  );
}
