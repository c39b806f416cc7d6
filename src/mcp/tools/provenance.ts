import * as z from 'zod';
import { traceIdea } from '../../app/provenance.ts';
import { why as explain, type Why } from '../../app/why.ts';
import { renderWhy } from '../../cli/why-view.ts';
import { maybeAmount, maybeText, repoTool, text, words } from '../tool.ts';
import { idea_id } from './shapes.ts';

/** The commands' own JSON, passed on whole. */
const record = z.looseObject({});
const records = z.array(record);

const trace = repoTool({
  name: 'e3d_provenance_trace',
  title: "Trace an idea's record",
  description:
    'Returns all that is recorded about an idea: decisions, findings, debates, runs, commits, outcomes and cost.',
  effect: 'reads',
  input: { idea_id },
  output: z.looseObject({
    idea_id: text,
    title: maybeText,
    status: text,
    proposed: records,
    decisions: records,
    findings: records,
    debates: records,
    produced: records,
    observed: records,
    outcomes: records,
    runs: records,
  }),
  run: ({ repo, idea_id: id }, { context }) => traceIdea(context, { repo, id }),
});

const why = repoTool({
  name: 'e3d_why',
  title: 'Explain where code came from',
  description:
    'Says why a line, a file or a commit is there: its task and model, spec, objections, approval, debate and cost. Code that this tool did not write gets a plain answer saying so.',
  effect: 'reads',
  input: { target: words(1000).describe("file:10, file:10-20 or file, from the repository's top, or a commit.") },
  output: z.object({
    path: maybeText,
    line: maybeAmount,
    last_line: maybeAmount,
    text: maybeText,
    origins: records,
    ideas: records,
    runs: records,
  }),
  async run(input, { context }) {
    const { origins, ...rest } = await explain({ ...context, cwd: input.repo }, input);
    return { ...rest, origins: origins.map((origin) => ({ ...origin })) };
  },
  text: (answer) => renderWhy(answer as unknown as Why),
});

export const provenanceTools = [trace, why];
