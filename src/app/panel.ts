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
import { usable } from './debate.ts';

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

/** The seats of a caller's debate, within what the operator allows. No model is called. */
export async function panelFor(context: CallerContext, given?: string[]): Promise<Panel> {
  const { env, profile, visitor } = context;
  const pin = [mcpSettings.providers, debateSettings.providers].find(({ read }) => read(env));
  const pinned = providerList(pin?.read(env) ?? '');
  let allowed = providerList(mcpSettings.allowedProviders.read(env) ?? '');
  // A stranger may narrow what the operator offers, but not reach for another key or a dearer model.
  const narrowing = allowed.length === 0 && visitor.remote && given?.some((spec) => !pinned.includes(spec));
  if (narrowing) allowed = [...new Set([...pinned, ...(await volunteers(profile)).map(({ spec }) => spec)])];
  const isAllowed = (spec: string): boolean =>
    (allowed.length === 0 && !narrowing) || allowed.includes(spec) || (isSampling(spec) && allowed.includes(SAMPLING));

  const seats = given ?? (pin ? pinned : await automaticSeats(context, isAllowed));
  const most = mcpSettings.maxProviders.read(env);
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
