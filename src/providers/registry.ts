import { UserError } from '../core/errors.ts';
import type { Profile } from '../core/profile.ts';
import { type Access, parseProviderSpec, type Thinking } from '../core/provider-spec.ts';
import { borrowedProvider } from '../hosts/borrowed.ts';
import { cliProviders } from './agents/index.ts';
import { apiProviders } from './api/index.ts';
import { executableNames, executableProvider } from './executable.ts';
import { jev } from './jev.ts';
import type { Provider } from './provider.ts';
import { samplingProvider } from './sampling.ts';

/** A provider together with the model and thinking level that were asked of it. */
export interface Voice {
  spec: string;
  provider: Provider;
  model?: string;
  thinking?: Thinking;
}

export function builtInProviders(profile: Pick<Profile, 'endpoints' | 'caller'>): Provider[] {
  return [...cliProviders, ...apiProviders(profile.endpoints), samplingProvider(profile.caller?.editorPid)];
}

/** The user's own executable wins over a built-in provider of the same name. Jev writes no text, so no list has it. */
export function findProvider(name: string, profile: Profile): Provider | undefined {
  const offer = profile.elsewhere?.providers.find((lent) => lent.name === name);
  if (offer) return borrowedProvider(offer);
  return (
    executableProvider(name, profile.env) ??
    [...builtInProviders(profile), jev].find((provider) => provider.name === name)
  );
}

export function allProviders(profile: Profile): Provider[] {
  const lent = profile.elsewhere?.providers.map(({ name }) => name) ?? [];
  const names = [...builtInProviders(profile).map(({ name }) => name), ...executableNames(profile.env), ...lent];
  return [...new Set(names)].flatMap((name) => findProvider(name, profile) ?? []);
}

export function resolveVoice(spec: string, profile: Profile): Voice {
  const parsed = parseProviderSpec(spec);
  if (!parsed) throw new UserError(`"${spec}" is not a provider. Write name, name:model or name:model@thinking-level.`);
  const provider = findProvider(parsed.name, profile);
  if (!provider) {
    const nowhere = profile.elsewhere ? ', and no worker lends it' : '';
    throw new UserError(
      `Unknown provider "${parsed.name}"${nowhere}. Pick one from "e3d-pilot providers list", or put e3d-provider-${parsed.name} on PATH.`,
    );
  }
  if (parsed.thinking && !provider.thinks) {
    throw new UserError(`Provider "${parsed.name}" has no thinking levels. Remove "@${parsed.thinking}".`);
  }
  return { spec, provider, model: parsed.model ?? provider.defaultModel(profile.env), thinking: parsed.thinking };
}

const ABILITIES: Record<Access, string> = {
  text: 'answer without tools',
  read: 'read a repository',
  edit: 'edit code',
};

/** The stages whose prompts hold all that is to be judged. */
const JUDGING = ['negotiate', 'review'];

export function requireAccess({ spec, provider }: Voice, access: Access, stage = ''): void {
  if (!provider.access.includes(access) && !(provider.judges && JUDGING.includes(stage))) {
    throw new UserError(
      `Provider "${spec}" cannot ${ABILITIES[access]}. Pick one that can from "e3d-pilot providers list".`,
    );
  }
}

/** Why the voice cannot be used, with the fix. A bad setting is thrown, so that it is found before anything is spent. */
export function whyMissing({ provider, model }: Voice, { env }: Profile): string | undefined {
  for (const setting of provider.settings) setting.read(env);
  return provider.missing(env, model);
}

export async function whyUnavailable(voice: Voice, profile: Profile): Promise<string | undefined> {
  return whyMissing(voice, profile) ?? voice.provider.probe?.(profile.env);
}

export function unavailableError({ spec }: Voice, reason: string): UserError {
  return new UserError(`Provider "${spec}" is not available: ${reason}.`);
}
