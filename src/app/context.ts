import type { Profile } from '../core/profile.ts';
import type { Env } from '../core/setting.ts';
import { Engine } from '../engine/engine.ts';
import type { Session } from '../engine/session.ts';
import { openHome } from '../system/home.ts';
import { loadProfile } from '../system/profile.ts';

/** Who is calling, and from where. Every verb takes one. */
export interface Context {
  cwd: string;
  env: Env;
  profile: Profile;
  /** Tells the user something that is not the result. */
  say(message: string): void;
  /** The connection to the engine, which is started if need be. */
  session(): Promise<Session>;
}

export function createContext(shell: Env, cwd: string, say: Context['say']): Context {
  const profile = loadProfile(shell, cwd);
  const { env } = profile;
  let session: Promise<Session> | undefined;
  const connect = async (): Promise<Session> => {
    openHome(env);
    const { Session } = await import('../engine/session.ts');
    return Session.open(new Engine(env), say);
  };
  return { cwd, env, profile, say, session: () => (session ??= connect()) };
}
