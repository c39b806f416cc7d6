import { UserError } from '../errors.ts';
import type { Env, Setting } from '../setting.ts';
import type { Remote } from './remote.ts';
import { forgeSettings } from './settings.ts';

/** A forge's server, and the settings whose tokens are meant for it. */
export interface Site {
  backend: 'github' | 'gitea';
  web: string;
  api: string;
  tokens: Setting<string | undefined>[];
  /** How to give it a token. */
  fix: string;
}

/** An HTTP address, or only a host's name. */
export type Place = Pick<Remote, 'hostname' | 'site'>;

const GITHUB = 'https://github.com';
const GITHUB_API = 'https://api.github.com';
const { ghToken, githubToken, ghEnterpriseToken, githubEnterpriseToken, giteaToken, forgejoToken } = forgeSettings;

const isGithubCom = (hostname: string): boolean => /^(?:(?:www|ssh)\.)?github\.com$/.test(hostname);
const isLoopback = (address: string): boolean => /^(?:localhost|127\.[\d.]+|\[::1\])$/.test(new URL(address).hostname);

function bare(address: string): string {
  const { origin, pathname } = new URL(address);
  return `${origin}${pathname}`.replace(/\/+$/, '');
}

/** An SSH port says nothing about the web's. */
function serves({ web }: Site, { hostname, site }: Place): boolean {
  return site ? new URL(site).host === new URL(web).host : hostname === new URL(web).hostname;
}

function apiOf(web: string): string {
  const { hostname } = new URL(web);
  return hostname.endsWith('.ghe.com') ? `https://api.${hostname}` : `${web}/api/v3`;
}

function github(web: string, api: string, tokens: Site['tokens']): Site {
  const { host } = new URL(web);
  const variable = tokens[0] ? `Set ${tokens[0].name}, or run` : 'Run';
  return { backend: 'github', web, api, tokens, fix: `${variable} "gh auth login --hostname ${host}".` };
}

/** The Enterprise servers that the environment names. */
function enterprises(env: Env): Site[] {
  const own = [ghEnterpriseToken, githubEnterpriseToken];
  const [host, given] = [forgeSettings.githubHost.read(env), forgeSettings.githubApi.read(env)];
  const sites: Site[] = [];
  // As in GitHub Actions, `GITHUB_TOKEN` belongs to the server that `GITHUB_API_URL` names.
  if (given) {
    const web = bare(given)
      .replace(/\/api\/v3$/, '')
      .replace('://api.', '://');
    sites.push(github(web, bare(given), [...own, ghToken, githubToken]));
  }
  if (host) {
    const address = host.includes('://') ? host : `https://${host}`;
    if (!URL.canParse(address)) throw new UserError('The setting GH_HOST is not a host. Correct it or unset it.');
    const web = bare(address);
    sites.push(github(web, apiOf(web), web.endsWith('.ghe.com') ? [ghToken, githubToken, ...own] : own));
  }
  return sites.filter(({ web }) => web !== GITHUB);
}

function githubCom(env: Env): Site {
  const api = bare(forgeSettings.githubApi.read(env) ?? GITHUB_API);
  // An API on this machine is a tunnel or a stand-in for github.com, and not another server.
  const ours = api === GITHUB_API || isLoopback(api);
  return github(GITHUB, ours ? api : GITHUB_API, ours ? [ghToken, githubToken] : []);
}

function gitea(web: string, tokens = [giteaToken, forgejoToken]): Site {
  const fix = tokens.length > 0 ? 'Set GITEA_TOKEN.' : `Set GITEA_URL to ${web}, and GITEA_TOKEN to a token for it.`;
  return { backend: 'gitea', web, api: `${web}/api/v1`, tokens, fix };
}

function giteas(env: Env): Site[] {
  const address = forgeSettings.giteaUrl.read(env);
  return address ? [gitea(bare(address).replace(/\/api\/v1$/, ''))] : [];
}

/** The forge at that place, when it is github.com or one that the environment names. */
export function knownSite(place: Place, env: Env): Site | undefined {
  if (isGithubCom(place.hostname)) return githubCom(env);
  return [...enterprises(env), ...giteas(env)].find((site) => serves(site, place));
}

/** The forge at that place, when the config says which kind it is. */
export function siteFor(backend: Site['backend'], place: Place, env: Env): Site {
  const known = knownSite(place, env);
  if (known?.backend === backend) return known;
  if (known)
    throw new UserError(
      `pr.backend is ${backend}, but the remote is on ${known.web}. Set it to ${known.backend} or auto.`,
    );
  const [named] = backend === 'github' ? enterprises(env) : giteas(env);
  // A server's SSH often has a name of its own.
  if (named && !place.site) return named;
  const web = place.site ?? `https://${place.hostname}`;
  if (backend === 'gitea') return gitea(web, named && []);
  return github(web, apiOf(web), named ? [] : [ghEnterpriseToken, githubEnterpriseToken]);
}
