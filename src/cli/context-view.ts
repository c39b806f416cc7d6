import type { IdeaContext } from '../app/ideas.ts';
import { referenceText } from '../core/provenance/evidence.ts';
import { oneLine, paragraphs } from '../core/text.ts';

const HANDOFF_FINDINGS = 5;

/** Later lines are indented, so that a note's text cannot pass for a heading or another note. */
const indented = (text: string): string => text.replaceAll('\n', '\n  ');

function noteList(notes: IdeaContext['findings']): string {
  const items = notes.map(({ timestamp, actor, text = '', evidence_ref }) => {
    const evidence = evidence_ref ? `\nEvidence: ${referenceText(evidence_ref)}` : '';
    return `- ${timestamp.slice(0, 10)} ${oneLine(actor)}: ${indented(text + evidence)}`;
  });
  return items.join('\n') || '(none)';
}

function related({ dedup_rationale, scores }: IdeaContext): string {
  const scored = Object.entries(scores ?? {}).filter(([, score]) => score !== null);
  return [
    dedup_rationale && `Why it is new: ${indented(dedup_rationale)}`,
    scored.length > 0 && `Scores: ${scored.map((pair) => pair.join(' ')).join(', ')}`,
  ]
    .filter(Boolean)
    .join('\n');
}

export function renderContext(idea: IdeaContext): string {
  return paragraphs(
    `${idea.idea_id}: ${oneLine(idea.title ?? '(no title)')}\nStatus: ${idea.status}, updated ${idea.updated_at}`,
    idea.summary ? indented(idea.summary) : undefined,
    related(idea),
    `Decisions\n${noteList(idea.decisions)}`,
    `Findings\n${noteList(idea.findings)}`,
  ).trimEnd();
}

export function renderHandoff(idea: IdeaContext): string {
  const earlier = idea.findings.length - HANDOFF_FINDINGS;
  return paragraphs(
    `GOAL\n${indented([idea.title, idea.summary].filter(Boolean).join('\n'))}`,
    `STATUS\n${idea.idea_id} is ${idea.status}, as of ${idea.updated_at}.`,
    `RELEVANT DECISIONS\n${noteList(idea.decisions)}`,
    `RELATED CONTEXT\n${related(idea) || '(none)'}`,
    `RECENT FINDINGS\n${noteList(idea.findings.slice(-HANDOFF_FINDINGS))}`,
    earlier > 0 && `For ${earlier} more, run: e3d-pilot ideas context ${idea.idea_id}`,
  ).trimEnd();
}
