import { join } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import { type Card, cardOf, parseProject } from '../core/forge/card.ts';
import { forgeSettings } from '../core/forge/settings.ts';
import type { Env } from '../core/setting.ts';
import { oneLine } from '../core/text.ts';
import { newEvent } from '../ledger/identity.ts';
import type { LedgerKind } from '../ledger/layout.ts';
import { Ledger } from '../ledger/ledger.ts';
import { withLock } from '../system/lock.ts';
import { noToken, tokenFor } from './token.ts';

const MOST_SECONDS = 10;

async function track(ledger: Ledger, env: Env, address: string, ideaId: string): Promise<void> {
  const project = parseProject(address, env);
  const dueCard = async (): Promise<Card | undefined> => {
    const idea = (await ledger.read()).history(ideaId)?.idea;
    return idea && cardOf(idea, project, env);
  };
  if (!(await dueCard())) return;
  const token = await tokenFor(project.site, env);
  if (!token) throw new UserError(noToken(project.site));
  const [{ openApi }, { placeCard }] = await Promise.all([import('./api.ts'), import('./board.ts')]);
  const timeoutMs = Math.ceil(Math.min(forgeSettings.timeout.read(env), MOST_SECONDS) * 1000);
  const api = await openApi(project.site, token, env, timeoutMs);

  await withLock(join(ledger.folder, `ideas.lock.${ideaId}`), async () => {
    const card = await dueCard();
    if (!card) return;
    const tracking = { ...card.record, ...(await placeCard(api, project, card)) };
    await ledger.append(ideaId, () => [
      newEvent({ idea_id: ideaId, event: 'project_tracking_synced', actor: 'system-tracking', tracking }),
    ]);
  });
}

/** Brings the idea's card on a GitHub project up to date. Returns a warning when it cannot, and never throws. */
export async function trackIdea(
  { root, kind }: { root: string; kind?: LedgerKind },
  env: Env,
  projectUrl: string | undefined,
  ideaId: string,
): Promise<string | undefined> {
  const address = projectUrl?.trim() || forgeSettings.trackingProject.read(env);
  if (!address) return undefined;
  return track(new Ledger(root, kind), env, address, ideaId).then(
    () => undefined,
    (error) => oneLine(`The project's card for ${ideaId} was not updated. ${rootMessage(error)}`, 600),
  );
}
