import * as z from 'zod';
import { previewDecision } from '../../app/caller-ideas.ts';
import { ideaCommand } from '../../app/caller-runs.ts';
import { decideIdea } from '../../app/decisions.ts';
import { noteIdea } from '../../app/notes.ts';
import type { Idea } from '../../core/ideas/types.ts';
import { mcpSettings } from '../../core/mcp/settings.ts';
import { shellLine } from '../../core/shell.ts';
import { paragraphs } from '../../core/text.ts';
import { consent, quotedText, seenWords } from '../person.ts';
import { repoTool, text, words } from '../tool.ts';
import { handOverShape, idea_id } from './shapes.ts';

/** All of an idea that models will work from. */
function shown({ title, summary, dedup_rationale, implementation: { targets } }: Idea): string {
  const parts = [title, summary, dedup_rationale, targets.length > 0 && `Targets: ${JSON.stringify(targets)}`];
  return quotedText(parts.filter(Boolean).join('\n'));
}

const approve = repoTool({
  name: 'e3d_pilot_approve',
  title: 'Ask the person to approve an idea',
  description:
    "You cannot approve an idea. This asks the person in the editor's own prompt where that is allowed, and otherwise returns a command for them to run. Never run that command yourself.",
  effect: 'records',
  input: { idea_id, note: seenWords(500).optional() },
  output: z.object({
    idea_id: text,
    outcome: z.enum(['approved', 'declined', 'waiting_for_human']),
    status: text,
    ...handOverShape,
    web_ui: text.optional(),
    actor: text.optional(),
    next: text.optional(),
  }),
  async run({ repo, idea_id: given, note }, call) {
    const { context, actor } = call;
    const { idea, digest, closesIssue, isNeeded } = await previewDecision(context, 'approve', {
      repo,
      id: given,
      actor,
    });
    const { idea_id: id, status } = idea;
    const approved = { idea_id: id, outcome: 'approved', next: 'e3d_pilot_implement drafts its spec.' } as const;
    if (!isNeeded) return { ...approved, status, actor: idea.implementation_approval?.actor };

    const question = paragraphs(
      `Approve this idea? It is ${id}, in ${repo}.`,
      shown(idea),
      closesIssue !== undefined && `Its merge would close issue #${closesIssue}.`,
      note && `With the note:\n${quotedText(note)}`,
      'The assistant may then have it drafted, coded and published for review, which spends your credits and runs code. Nothing is merged.',
    );
    const reply = await consent(call, 'Approve this idea', question);
    if (reply.answer === 'yes') {
      const decided = await decideIdea(context, 'approve', { repo, id, actor, note, digest });
      return { ...approved, status: decided.status, actor };
    }
    if (reply.answer === 'no') {
      await noteIdea(context, {
        repo,
        id,
        actor,
        text: 'The person declined to approve this when asked in the editor.',
      });
      return { idea_id: id, outcome: 'declined', status } as const;
    }
    return {
      ...({ idea_id: id, outcome: 'waiting_for_human', status, why: reply.why } as const),
      cli_command: ideaCommand('approve', { repo, id }, '--digest', digest),
      web_ui: shellLine(['e3d-pilot', 'web', '--repo', repo]),
    };
  },
});

/** These only stop work, so where the person cannot be asked, a phrase that rules out a slip is enough. */
function stopping(
  name: string,
  signal: 'reject' | 'request-changes',
  outcome: 'rejected' | 'changes_requested',
  title: string,
  description: string,
) {
  const verb = signal.replace('-', ' ');
  return repoTool({
    name,
    title,
    description: `${description} The person confirms it in the editor's prompt. If there is none, pass confirm_phrase once they have told you to.`,
    effect: 'stops',
    input: { idea_id, reason: seenWords(500), confirm_phrase: words(200).optional().describe(`"${verb} <idea_id>"`) },
    output: z.object({
      idea_id: text,
      outcome: z.enum([outcome, 'declined', 'waiting_for_human']),
      status: text,
      ...handOverShape,
    }),
    async run({ repo, idea_id: given, reason: note, confirm_phrase }, { context, actor, askPerson }) {
      const { idea, digest } = await previewDecision(context, signal, { repo, id: given, actor, note });
      const { idea_id: id, status } = idea;
      const phrase = `${verb} ${id}`;
      const question = paragraphs(
        `${title}? It is ${id}, in ${repo}.`,
        quotedText(idea.title ?? ''),
        `Because:\n${quotedText(note)}`,
      );
      const answer = askPerson ? await askPerson(title, question) : confirm_phrase === phrase ? 'yes' : 'unasked';
      if (answer === 'no') return { idea_id: id, outcome: 'declined', status } as const;
      // A schedule has a signed change request coded with nobody watching, so signing takes what an approval does.
      const unvouched = !(askPerson && mcpSettings.allowApproval.read(context.env));
      if (answer === 'yes')
        return { ...(await decideIdea(context, signal, { repo, id, actor, note, digest, unvouched })), outcome };
      return {
        ...({ idea_id: id, outcome: 'waiting_for_human', status } as const),
        why: askPerson
          ? 'The person gave no answer.'
          : `If the person wants this, call again with confirm_phrase "${phrase}".`,
        cli_command: ideaCommand(signal, { repo, id }, `--reason=${note}`),
      };
    },
  });
}

export const decisionTools = [
  approve,
  stopping('e3d_pilot_reject', 'reject', 'rejected', 'Reject this idea', 'Rejects a proposed idea, for good.'),
  stopping(
    'e3d_pilot_request_changes',
    'request-changes',
    'changes_requested',
    'Request changes to this idea',
    'Sends an implemented idea back, and voids any approval of its merge.',
  ),
];
