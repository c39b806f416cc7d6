import type { Context } from '../app/context.ts';
import { engineSettings } from '../core/settings.ts';
import type { Session } from '../engine/session.ts';
import type { JobAccess } from '../jobs/job.ts';

/** Lets the worker call the app on behalf of whoever left this access. The engine and its keys are the worker's own. */
export function contextFor(session: Session, { profile }: JobAccess, more: Partial<Context> = {}): Context {
  const { engine } = session;
  const own = Object.values(engineSettings).flatMap(({ name }) => (engine.env[name] ? [[name, engine.env[name]]] : []));
  const env = { ...profile.env, ...Object.fromEntries(own) };
  return {
    cwd: engine.home,
    env,
    profile: { ...profile, env },
    say: () => {},
    session: async () => session,
    keepEngineUp: async () => {},
    ...more,
  };
}
