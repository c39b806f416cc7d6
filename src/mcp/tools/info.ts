import * as z from 'zod';
import { panelFor } from '../../app/panel.ts';
import { listProviders } from '../../app/providers.ts';
import { budget } from '../../app/usage.ts';
import { UserError } from '../../core/errors.ts';
import { parseProviderSpec } from '../../core/provider-spec.ts';
import { maybeText, text, texts, tool } from '../tool.ts';
import { budgetShape, shownBudget } from './shapes.ts';

const providers = tool({
  name: 'e3d_list_providers',
  title: 'List model providers',
  description:
    'Lists the providers with what each still needs, the default seats of a debate, and which can search the web.',
  effect: 'reads',
  input: {},
  output: z.object({
    providers: z.array(
      z.object({ name: text, available: z.boolean(), reason: maybeText, model: maybeText, family: maybeText }),
    ),
    default_voices: texts,
    /** Why there are no default voices. */
    problem: maybeText,
    web_search: texts,
  }),
  async run(_, { context }) {
    const [all, panel] = await Promise.all([
      listProviders(context),
      panelFor(context).catch((error) => (error instanceof UserError ? error : Promise.reject(error))),
    ]);
    const seats = panel instanceof UserError ? [] : panel.seats;
    const searches = (seat: string) => all.find(({ name }) => name === parseProviderSpec(seat)?.name)?.searches;
    return {
      // What the others lack is about the operator's machine.
      providers: all.filter(({ available }) => available || !context.visitor.remote),
      default_voices: seats,
      problem: panel instanceof UserError ? panel.message : null,
      web_search: seats.filter(searches),
    };
  },
  text: ({ providers, default_voices: seats, problem, web_search }) =>
    [
      ...providers.map(({ name, model, reason }) =>
        reason ? `${name}: unavailable: ${reason}` : `${name}: available${model ? ` (${model})` : ''}`,
      ),
      `Default voices: ${problem ? `none. ${problem}` : seats.join(', ')}`,
      `Web search: on for ${web_search.length} of ${seats.length} default voices. Only API providers can search.`,
    ].join('\n'),
});

const usage = tool({
  name: 'e3d_usage',
  title: "Show today's usage",
  description:
    "Returns this caller's model calls, tokens and dollars in the UTC day, and what is left. A null limit means none.",
  effect: 'reads',
  input: {},
  output: budgetShape,
  run: (_, { context }) => shownBudget(context, budget(context)),
});

export const infoTools = { providers, usage };
