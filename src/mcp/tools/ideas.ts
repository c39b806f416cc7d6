import * as z from 'zod';
import type { CallerContext } from '../../app/caller.ts';
import { recordOfDebate } from '../../app/caller-debates.ts';
import { proposeWithSource, type Source } from '../../app/caller-ideas.ts';
import { ideaContext, summarizeIdeas } from '../../app/ideas.ts';
import { noteIdea } from '../../app/notes.ts';
import { UserError } from '../../core/errors.ts';
import { STATUSES } from '../../core/ideas/lifecycle.ts';
import { LIMITS } from '../../core/limits.ts';
import { seenWords } from '../person.ts';
import { amount, maybeText, repoTool, text, words } from '../tool.ts';
import { consensusShape, idea_id } from './shapes.ts';

const MOST_LISTED = 50;

const list = repoTool({
  name: 'e3d_ideas_list',
  title: 'List ideas',
  description: `Lists the newest ${MOST_LISTED} ideas in a repository's ledger.`,
  effect: 'reads',
  input: { status: z.enum(STATUSES).optional() },
  output: z.object({
    total: amount,
    shown: amount,
    ideas: z.array(
      z.object({
        idea_id: text,
        status: text,
        title: maybeText,
        category: maybeText,
        updated_at: text,
        last_decision_at: maybeText,
      }),
    ),
  }),
  async run(input, { context }) {
    const all = await summarizeIdeas(context, input);
    const ideas = all.slice(0, MOST_LISTED);
    return { total: all.length, shown: ideas.length, ideas };
  },
});

const notes = z.array(z.looseObject({ actor: text, timestamp: text, text: text.optional() }));

const context = repoTool({
  name: 'e3d_ideas_context',
  title: "Read an idea's context",
  description:
    'Returns what is known about an idea: its state, summary, decisions and findings. Read it before working on one.',
  effect: 'reads',
  input: { idea_id },
  output: z.object({
    idea_id: text,
    status: text,
    title: maybeText,
    summary: maybeText,
    dedup_rationale: maybeText,
    scores: z.record(text, z.union([amount, text]).nullable()),
    decisions: notes,
    findings: notes,
    updated_at: text,
  }),
  run: ({ repo, idea_id: id }, call) => ideaContext(call.context, { repo, id }),
});

const note = repoTool({
  name: 'e3d_ideas_note',
  title: 'Add a note to an idea',
  description: "Adds a finding or a decision to an idea's record, for whoever takes it up next. It approves nothing.",
  effect: 'records',
  input: {
    idea_id,
    text: words(LIMITS.noteChars),
    kind: z.enum(['finding', 'decision']).default('finding'),
    evidence: words(1000).optional().describe('A path or URL. It is recorded, and not opened.'),
  },
  output: z.object({ idea_id: text, event_id: text, status: text }),
  run: ({ idea_id: id, kind, ...rest }, { context, actor }) =>
    noteIdea(context, { ...rest, id, actor, decision: kind === 'decision' }),
});

const reported = z.string().max(20_000);

/** Takes the result of either debate tool as it stands. */
const sourceShape = z.object({
  debate_id: words(100).optional().describe("Enough by itself: the server's own record of that debate is used."),
  question: reported.optional(),
  final_answer: reported.optional(),
  consensus: consensusShape.optional(),
  dissent: z.union([reported, z.object({ summary: reported })]).optional(),
  providers: z.array(words(200)).max(LIMITS.seats).optional(),
  positions: z
    .array(z.object({ provider: words(200), text: reported.optional(), position: reported.optional() }))
    .max(LIMITS.seats)
    .optional(),
});

function sourceOf(context: CallerContext, given: z.output<typeof sourceShape>): Source {
  const source = given.debate_id ? recordOfDebate(context, given.debate_id) : given;
  if (!source.final_answer && !source.question)
    throw new UserError('"source" needs a debate_id, or what the debate said.');
  const { dissent, positions } = source as typeof given;
  return {
    ...source,
    dissent: typeof dissent === 'object' ? dissent.summary : dissent,
    positions: positions?.map(({ provider, text, position }) => ({ provider, text: text ?? position ?? '' })),
  };
}

const propose = repoTool({
  name: 'e3d_pilot_propose',
  title: 'Propose an idea',
  description:
    "Records an idea in the repository's ledger, for the person to approve or reject. Nothing is drafted or coded. Only where the repository has a check for repeated ideas does that make one small model call.",
  effect: 'records',
  input: {
    title: seenWords(LIMITS.titleChars),
    rationale: seenWords(4000).describe('What should change, and why. The spec is drafted from this.'),
    category: words(60).default('mcp-proposed'),
    source: sourceShape.optional().describe('The debate that it came from, kept as evidence.'),
  },
  output: z.object({ idea_id: text, run_id: text, status: text, evidence_ref: maybeText, next_action: text }),
  async run({ source, ...input }, { context, actor }) {
    const { idea, runId, evidence } = await proposeWithSource(context, {
      ...input,
      actor,
      source: source && sourceOf(context, source),
    });
    return {
      ...idea,
      run_id: runId,
      evidence_ref: evidence ?? null,
      next_action: 'The person decides. When they want to, call e3d_pilot_approve.',
    };
  },
});

export const ideaTools = [list, context, note, propose];
