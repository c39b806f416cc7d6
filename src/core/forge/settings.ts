import * as z from 'zod';
import { type Env, optionalText, seconds, setting } from '../setting.ts';

const webUrl = z.url({ protocol: /^https?$/ }).optional();

const secrets = {
  ghToken: setting('GH_TOKEN', optionalText, 'Token for GitHub. Default: `GITHUB_TOKEN`, then `gh auth token`.'),
  githubToken: setting('GITHUB_TOKEN', optionalText, 'The same.'),
  ghEnterpriseToken: setting('GH_ENTERPRISE_TOKEN', optionalText, 'Token for a GitHub Enterprise Server.'),
  githubEnterpriseToken: setting('GITHUB_ENTERPRISE_TOKEN', optionalText, 'The same.'),
  giteaToken: setting('GITEA_TOKEN', optionalText, 'Token for Gitea or Forgejo.'),
  forgejoToken: setting('FORGEJO_TOKEN', optionalText, 'The same.'),
  webhookUrl: setting(
    'E3D_PILOT_WEBHOOK_URL',
    webUrl,
    'Gets notices as JSON. It takes the place of `notify.webhook.url`, and keeps a secret URL out of the repository.',
  ),
};

export const forgeSettings = {
  ...secrets,
  githubHost: setting('GH_HOST', optionalText, 'The host of your GitHub Enterprise.'),
  githubApi: setting('GITHUB_API_URL', webUrl, "That host's REST API. Default: `/api/v3` on the host."),
  giteaUrl: setting('GITEA_URL', webUrl, 'The address of your Gitea or Forgejo. Its token then goes to no other host.'),
  timeout: setting(
    'E3D_PILOT_FORGE_TIMEOUT',
    seconds.positive().default(60),
    'Seconds that a push, a fetch, a request or a notice may go without an answer. A notice gets at most 15.',
  ),
  trackingProject: setting(
    'E3D_PILOT_TRACKING_PROJECT_URL',
    optionalText,
    'The GitHub project that gets a card for each idea, unless the config names one.',
  ),
};

/** The variables that no agent, and none of an agent's code, may see. */
export const FORGE_TOKENS: string[] = Object.values(secrets).map(({ name }) => name);

export const withoutForgeTokens = (env: Env): Env =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !FORGE_TOKENS.includes(name)));
