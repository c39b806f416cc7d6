import { UserError } from '../core/errors.ts';
import { parseRemote, type Remote } from '../core/forge/remote.ts';
import { knownSite, type Place, siteFor } from '../core/forge/sites.ts';
import type { Env } from '../core/setting.ts';
import { mainRemote, type Repository } from '../git/repository.ts';
import { findProgram, runBriefly } from '../system/programs.ts';
import type { Backend, Forge } from './forge.ts';
import { localForge } from './local.ts';
import { noToken, tokenFor } from './token.ts';

async function originOf({ git }: Repository): Promise<{ name: string; remote: Remote; written: string } | undefined> {
  const { name, url: written } = (await mainRemote(git)) ?? {};
  if (!name || !written) return undefined;
  // `insteadOf` may spell out a short name, or lead from the forge to a mirror in a folder.
  const remote = parseRemote(await git(['ls-remote', '--get-url', '--', name])) ?? parseRemote(written);
  return remote && { name, remote, written };
}

/** People with two accounts reach a forge through an alias in their SSH config. */
async function placeOf(remote: Remote, env: Env): Promise<Place> {
  const ssh = !remote.site && !knownSite(remote, env) && findProgram('ssh', env);
  if (!ssh) return remote;
  const { stdout } = await runBriefly([ssh, '-G', '--', remote.hostname], env);
  const real = { hostname: /^hostname (\S+)$/m.exec(stdout)?.[1] ?? remote.hostname };
  return knownSite(real, env) || !remote.hostname.includes('.') ? real : remote;
}

export async function openForge(repository: Repository, env: Env, backend: Backend | 'auto'): Promise<Forge> {
  const local = localForge(repository, env);
  if (backend === 'local') return local;
  const origin = await originOf(repository);
  if (!origin) {
    if (backend === 'auto') return local;
    throw new UserError(
      `pr.backend is ${backend}, but there is no remote to publish to with a URL such as https://host/owner/repo. Add one as origin, or set pr.backend to local.`,
    );
  }
  const place = await placeOf(origin.remote, env);
  const site = backend === 'auto' ? knownSite(place, env) : siteFor(backend, place, env);
  if (!site) return local;
  const token = await tokenFor(site, env);
  if (token) return (await import('./hosted.ts')).hostedForge({ repository, env, site, token, ...origin });
  if (backend === 'auto') return { ...local, attention: `Work stays in a local branch. ${noToken(site)}` };
  throw new UserError(noToken(site));
}
