import { type Config, coderOf } from '../core/config.ts';
import { routingBy } from '../core/plans/routing.ts';
import type { ImplementInput } from '../core/run.ts';
import type { Policy } from '../core/task-graph.ts';
import { resolveVoice, unavailableError } from '../providers/registry.ts';
import { capsOf } from '../spend/caps.ts';
import { estimateOf } from '../spend/estimate.ts';
import { castOf } from './config.ts';
import type { Context } from './context.ts';
import { checkCaps } from './new-job.ts';

const ATTEMPTS = 2;

export interface Crew {
  panel: Pick<ImplementInput, 'drafter' | 'negotiators' | 'reviewers'>;
  policy: Policy;
  skippedReviewers: string[];
}

/** Who works on a run. A reviewer that is not installed is skipped by name, unless the run has `asked` it. Everyone else is needed. */
export async function crewOf(context: Context, config: Config, asked: string[] = []): Promise<Crew> {
  const { drafter, coder, negotiators, reviewers, unavailable, all } = await castOf(context, config);
  const present = reviewers.filter(
    ({ spec, provider }) => provider.isInstalled?.(context.env) !== false || asked.includes(spec),
  );
  for (const voice of [drafter, coder, ...negotiators, ...(present.length > 0 ? present : reviewers)]) {
    const problem = unavailable.get(voice.spec);
    if (problem) throw unavailableError(voice, problem);
  }
  for (const [spec, problem] of unavailable) context.say(`Reviewer "${spec}" is skipped: ${problem}.`);
  const specs = (voices: typeof all): string[] => voices.map(({ spec }) => spec);
  return {
    panel: { drafter: drafter.spec, negotiators: specs(negotiators), reviewers: specs(present) },
    policy: {
      attempts: ATTEMPTS,
      routing: routingBy(() => ({ primary: coder.spec, fallbacks: [] })),
      choices: specs(all.filter(({ spec, provider }) => provider.access.includes('edit') && !unavailable.has(spec))),
    },
    skippedReviewers: [...unavailable.keys()],
  };
}

/** A run that fails needs a person, so on a day that has no room left for its coder the idea stays as it is. */
export async function checkDayHasRoom(context: Context, config: Config): Promise<void> {
  const { env, profile } = context;
  const caps = capsOf(env).filter(({ scope }) => scope === 'day');
  if (caps.length === 0) return;
  checkCaps(context, caps, 0, [await estimateOf(resolveVoice(coderOf(config), profile), 'edit', '', profile)]);
}
