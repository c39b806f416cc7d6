import { type ConfigReport, init as initRepository, validateConfig } from '../../app/config.ts';
import { doctor as examine } from '../../app/doctor.ts';
import { listProviders } from '../../app/providers.ts';
import { coderOf } from '../../core/config.ts';
import { providerList } from '../../core/provider-spec.ts';
import { paragraphs } from '../../core/text.ts';
import { fields, report, say, table } from '../output.ts';
import type { Handler } from './handler.ts';

function warn({ warnings }: ConfigReport): void {
  for (const warning of warnings) say(`warning: ${warning}`);
}

export const init: Handler<{ providers?: string; force?: boolean }> = async (context, options) => {
  const result = await initRepository(context, {
    ...options,
    providers: options.providers === undefined ? undefined : providerList(options.providers),
  });
  report(options, result, ({ path, created, config }) => {
    const { draft, negotiate, review } = config.providers;
    return paragraphs(
      `${created ? 'Wrote' : 'Kept'} ${path}`,
      fields({
        Base: config.pr.base_branch,
        Verify: config.verify.join(', '),
        Draft: draft,
        Negotiate: negotiate.join(', '),
        Execute: coderOf(config),
        Review: review.join(', '),
      }),
      'Commit .e3d-pilot/, then: e3d-pilot ideas propose "title" --summary "..."',
    ).trimEnd();
  });
  warn(result);
};

export const validate: Handler = async (context, options, [repo = options.repo]) => {
  const result = await validateConfig(context, { repo });
  report(options, result, ({ path }) => `config valid: ${path}`);
  warn(result);
};

export const providers: Handler = async (context, options) => {
  report(options, await listProviders(context), (all) => {
    const rows = all.map(({ name, available, access, model, reason }) => [
      name,
      available ? 'available' : 'unavailable',
      access.join(','),
      reason ?? model ?? '',
    ]);
    return table([['PROVIDER', 'STATE', 'ACCESS', 'MODEL, OR WHAT IT NEEDS'], ...rows]);
  });
};

export const doctor: Handler = async (context, options) => {
  const result = await examine(context, options);
  report(options, result, ({ checks }) => table(checks.map(({ status, name, detail }) => [status, name, detail])));
  if (!result.ok) process.exitCode = 1;
};
