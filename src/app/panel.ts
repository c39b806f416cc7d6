import type { DebateRequest } from '../core/debate/types.ts';
import { UserError } from '../core/errors.ts';
import { isSampling, SAMPLING } from '../core/mcp/sampling.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import { providerList } from '../core/provider-spec.ts';
import { debateSettings } from '../core/settings.ts';
import { onePerFamily, volunteers } from '../providers/choose.ts';
import { familyOf } from '../providers/family.ts';
import { resolveVoice, whyMissing } from '../providers/registry.ts';
import type { CallerContext } from './caller.ts';
import { withOtherHosts } from './hosts.ts';
import { usable } from './seats.ts';

export interface Panel extends Pick<DebateRequest, 'seats' | 'selection' | 'selectionNote'> {
  synthesizer: string;
}

/** What the editor is asked for, by vendor. It is free to answer with any model. */
const HINTS = { anthropic: 'claude', openai: 'gpt', google: 'gemini' };

function tooFew({ profile }: CallerContext, found: string[]): UserError {
  const causes = ['claude', 'codex']
    .filter((name) => !found.includes(name))
    .map((name) => `${name}: ${whyMissing(resolveVoice(name, profile), profile) ?? 'it is not logged in'}.`);
  return new UserError(
    `A debate needs two providers from different vendors, and ${found[0] ? `only ${found[0]} is` : 'none is'} ready. ${causes.join(' ')} An editor may start this server with a shorter PATH than your shell's, so set these in the server's "env", or name other providers in ${mcpSettings.providers.name}.`,
  );
}

async function automaticSeats(context: CallerContext, isAllowed: (spec: string) => boolean): Promise<string[]> {
  const { env, profile, visitor } = context;
  const most = Math.min(mcpSettings.autoVoices.read(env), mcpSettings.maxProviders.read(env));
  const samples = visitor.sampler !== undefined && isAllowed(SAMPLING);
  const ready = (await volunteers(profile)).filter(({ spec }) => isAllowed(spec));
  const voices = onePerFamily(ready).slice(0, samples ? most - 1 : most);
  const families = voices.map((voice) => familyOf(voice));
  const hinted = Object.entries(HINTS).flatMap(([family, hint]) =>
    families.includes(family) ? [] : [`${SAMPLING}:${hint}`],
  );
  const lent = samples ? [...hinted, SAMPLING].slice(0, voices.length > 0 ? 1 : 2) : [];
  const seats = [...lent, ...voices.map(({ spec }) => spec)];
  if (seats.length < 2) throw tooFew(context, seats);
  return seats;
}

export const requiredSeats = ({ env, visitor }: CallerContext): string[] =>
  visitor.remote ? providerList(mcpSettings.requiredProviders.read(env) ?? '') : [];

export function isUsable(context: CallerContext, spec: string): boolean {
  try {
    return Boolean(usable(context, spec));
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}

/** Throws if the settings of a server for remote callers contradict each other. */
export function checkPanelSettings(context: CallerContext): void {
  const { allowedProviders, requiredProviders, providers, maxProviders } = mcpSettings;
  const allowed = providerList(allowedProviders.read(context.env) ?? '');
  for (const { name, read } of allowed.length > 0 ? [providers, requiredProviders] : [requiredProviders]) {
    const outside = providerList(read(context.env) ?? '').find((spec) => !allowed.includes(spec));
    if (outside) throw new UserError(`${name} names "${outside}". Add it to ${allowedProviders.name}, or take it out.`);
  }
  if (requiredSeats(context).length > maxProviders.read(context.env))
    throw new UserError(
      `${requiredProviders.name} names more seats than ${maxProviders.name} allows. Change one of them.`,
    );
}

/** The seats of a caller's debate, within what the operator allows. No model is called. */
export async function panelFor(caller: CallerContext, given?: string[]): Promise<Panel> {
  const context = await withOtherHosts(caller);
  const { env, profile, visitor } = context;
  const pin = [mcpSettings.providers, debateSettings.providers].find(({ read }) => read(env));
  const pinned = providerList(pin?.read(env) ?? '');
  let allowed = providerList(mcpSettings.allowedProviders.read(env) ?? '');
  // A stranger may narrow what the operator offers, but not reach for another key or a dearer model.
  const narrowing = allowed.length === 0 && visitor.remote && given?.some((spec) => !pinned.includes(spec));
  if (narrowing) allowed = [...new Set([...pinned, ...(await volunteers(profile)).map(({ spec }) => spec)])];
  const isAllowed = (spec: string): boolean =>
    (allowed.length === 0 && !narrowing) || allowed.includes(spec) || (isSampling(spec) && allowed.includes(SAMPLING));

  const required = requiredSeats(context);
  const absent = required.find((spec) => !isUsable(context, spec));
  if (absent)
    throw new UserError(`required_provider_unavailable: every debate needs ${absent}, which is down. Try again later.`);
  const named = given ?? (pin ? pinned : undefined);
  const most = mcpSettings.maxProviders.read(env);
  const others = (named ?? (await automaticSeats(context, isAllowed))).filter((spec) => !required.includes(spec));
  const seats = [...required, ...others].slice(0, named ? undefined : most);
  if (seats.length > most) {
    throw new UserError(
      `This server allows ${most} providers in a debate, and got ${seats.length}. Name fewer, or raise ${mcpSettings.maxProviders.name}.`,
    );
  }
  const barred = seats.find((spec) => !isAllowed(spec));
  if (barred !== undefined) {
    throw new UserError(
      `Provider "${barred}" is not allowed on this server. Choose from: ${allowed.join(', ') || 'none'} (${mcpSettings.allowedProviders.name}).`,
    );
  }
  for (const spec of seats) usable(context, spec);
  const preferred = visitor.remote ? undefined : (seats.find(isSampling) ?? seats.find((spec) => spec === 'claude'));
  const chosen = { seats, synthesizer: preferred ?? (seats[0] as string) };
  if (given) return { ...chosen, selection: 'explicit', selectionNote: 'Named by the caller.' };
  if (pin) return { ...chosen, selection: 'pinned', selectionNote: `Named by ${pin.name}.` };
  const own = seats.some(isSampling) ? "the editor's own models, and " : '';
  return {
    ...chosen,
    selection: 'auto',
    selectionNote: `Chose ${seats.join(', ')}: ${own}what is logged in or configured, one for each vendor.`,
  };
}
