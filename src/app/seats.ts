import type { DebateRequest } from '../core/debate/types.ts';
import { UserError } from '../core/errors.ts';
import { LIMITS } from '../core/limits.ts';
import { providerList } from '../core/provider-spec.ts';
import { debateSettings } from '../core/settings.ts';
import { onePerFamily, volunteers } from '../providers/choose.ts';
import { requireAccess, resolveVoice, unavailableError, type Voice, whyMissing } from '../providers/registry.ts';
import type { Context } from './context.ts';

const AUTO_SEATS = 3;

export function usable({ profile }: Context, spec: string): Voice {
  const voice = resolveVoice(spec, profile);
  requireAccess(voice, 'text');
  const missing = whyMissing(voice, profile);
  if (missing) throw unavailableError(voice, missing);
  return voice;
}

export async function seatsOf(
  context: Context,
  given: string[] | undefined,
): Promise<{ voices: Voice[] } & Pick<DebateRequest, 'selection' | 'selectionNote'>> {
  const pinned = debateSettings.providers.read(context.env);
  const names = given ?? (pinned ? providerList(pinned) : undefined);
  if (!names) {
    const voices = onePerFamily(await volunteers(context.profile)).slice(0, AUTO_SEATS);
    const found = voices.map(({ spec }) => spec).join(', ');
    if (voices.length < 2) {
      throw new UserError(
        `A debate needs two providers from different vendors, and ${found ? `only ${found} is` : 'none is'} logged in or configured. Name them with --providers; see "e3d-pilot providers list".`,
      );
    }
    return {
      voices,
      selection: 'auto',
      selectionNote: `Chose ${found}: logged in or configured, one for each vendor.`,
    };
  }
  const voices = names.map((spec) => usable(context, spec));
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated)
    throw new UserError(
      `"${repeated}" is listed twice. For two seats from one provider, give each a model, as name:model.`,
    );
  if (names.length < 2 || names.length > LIMITS.seats) {
    throw new UserError(
      `A debate needs 2 to ${LIMITS.seats} providers, and got ${names.length}. List them as --providers a,b.`,
    );
  }
  return given
    ? { voices, selection: 'explicit', selectionNote: 'Named by the caller.' }
    : { voices, selection: 'pinned', selectionNote: `Named by ${debateSettings.providers.name}.` };
}

/** By default only seats synthesize, so the question reaches no vendor that the user did not choose. */
export function synthesizersOf(context: Context, seats: string[], chosen = seats[0] as string): string[] {
  const fallback = debateSettings.synthesisFallback.read(context.env);
  const others = /^auto$/i.test(fallback) ? seats : /^off$/i.test(fallback) ? [] : providerList(fallback);
  const all = [...new Set([chosen, ...others])];
  for (const spec of all) if (!seats.includes(spec)) usable(context, spec);
  return all;
}
