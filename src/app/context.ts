import type { Profile } from '../core/profile.ts';
import type { Env } from '../core/setting.ts';
import { Engine } from '../engine/engine.ts';
import { ensureEngine, type RunningEngine } from '../engine/lifecycle.ts';
import type { Session } from '../engine/session.ts';
import type { Repository } from '../git/repository.ts';
import type { Job } from '../jobs/job.ts';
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
  /** Starts or repairs the engine. Many callers at once share one check. */
  keepEngineUp(): Promise<unknown>;
  /** Told of each job that is made, before it can start. It may refuse that by throwing. */
  onJob?(job: Job): void;
  /** By their top folders, repositories that need not be opened again. */
  opened?: Map<string, Repository>;
}

/** Temporal's client is slow to load, so only commands that need the engine do. */
export const loadClient = () => import('../engine/session.ts');

export function createContext(shell: Env, cwd: string, say: Context['say']): Context {
  const profile = loadProfile(shell, cwd);
  const { env } = profile;
  let check: { at: number; done: Promise<RunningEngine> } | undefined;
  const keepEngineUp = (): Promise<RunningEngine> => {
    if (!check || performance.now() - check.at > 500)
      check = { at: performance.now(), done: ensureEngine(new Engine(env), say) };
    return check.done;
  };
  // A server outlives engines, and a connection to one that has gone would wait out its deadline.
  let open: { to: string; session: Session } | undefined;
  const session = async (): Promise<Session> => {
    openHome(env);
    const engine = new Engine(env);
    const [running, { Session }] = await Promise.all([keepEngineUp(), loadClient()]);
    const to = JSON.stringify([running, engine.lastServer?.pid]);
    if (open?.to !== to) open = { to, session: new Session(engine, running, () => ensureEngine(engine, say)) };
    return open.session;
  };
  return { cwd, env, profile, say, keepEngineUp, session };
}
