import { type ModelsReport, parseRoute, saveModels, showModels } from '../../app/routing.ts';
import { UserError } from '../../core/errors.ts';
import { pickRoutes, type Select } from '../../core/plans/pick-routes.ts';
import { describeRoute, type Route, TIERS, type Tier } from '../../core/plans/routing.ts';
import { paragraphs } from '../../core/text.ts';
import { fields, report } from '../output.ts';
import type { Handler } from './handler.ts';

const select: Select = async (message, options) => {
  const prompts = await import('@clack/prompts');
  const choice = await prompts.select({
    message,
    options: options.map((value) => ({ value })),
    maxItems: 12,
    output: process.stderr,
  });
  return prompts.isCancel(choice) ? undefined : choice;
};

function render({ available, tiers, path }: ModelsReport): string {
  return paragraphs(
    `Available: ${available.join(', ') || 'none. See "e3d-pilot providers list".'}`,
    tiers && fields(Object.fromEntries(TIERS.map((tier) => [tier, describeRoute(tiers[tier])]))),
    tiers &&
      (path
        ? `Saved in ${path}`
        : 'This is a suggestion. Keep it with --save, or set a tier with a flag such as --deep.'),
  ).trimEnd();
}

export const autopilotModels: Handler<Partial<Record<Tier, string>> & { save?: boolean }> = async (
  context,
  options,
) => {
  const shown = await showModels(context, options);
  const flagged = TIERS.flatMap((tier) => (options[tier] === undefined ? [] : [[tier, parseRoute(options[tier])]]));
  let changes: Partial<Record<Tier, Route>> | undefined =
    flagged.length > 0 || options.save ? Object.fromEntries(flagged) : undefined;
  if (!changes && shown.tiers && process.stdin.isTTY && process.stderr.isTTY && !options.json) {
    changes = await pickRoutes(shown.available, shown.tiers, select);
    if (!changes) throw new UserError('Cancelled. Nothing was changed.');
  }
  report(options, changes ? await saveModels(context, options, shown, changes) : shown, render);
};
