import { report, say } from '../output.ts';
import type { Handler } from './handler.ts';

export const web: Handler<{ fleet?: string; port?: string }> = async (context, { repo, ...options }) => {
  const { serveDashboard } = await import('../../web/server.ts');
  const { closed, ...dashboard } = await serveDashboard(context, {
    ...options,
    repos: [repo ?? []].flat(),
  });
  say(`Showing ${dashboard.places.join(', ')}. Ctrl-C ends the dashboard; jobs go on without it.`);
  if (dashboard.login_url) say('Open this link to sign in. It works once.');
  report(options, dashboard, ({ url, login_url }) => login_url ?? url);
  await closed;
};
