import { UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import type { Repository } from '../git/repository.ts';
import type { Backend, Forge } from './forge.ts';
import { localForge } from './local.ts';

export async function openForge(repository: Repository, env: Env, backend: Backend | 'auto'): Promise<Forge> {
  if (backend === 'auto' || backend === 'local') return localForge(repository, env);
  throw new UserError(`The ${backend} backend is not available. Set pr.backend to local.`);
}
