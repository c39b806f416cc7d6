import type { Offer } from '../core/hosts/types.ts';
import type { Profile } from '../core/profile.ts';
import { surveyProviders } from '../providers/choose.ts';
import { familyOf } from '../providers/family.ts';
import { whyMissing, whyUnavailable } from '../providers/registry.ts';

/** The providers that could answer a text-only call here, out of `only` if that is given. No model is called. */
export async function offersOf(profile: Profile, only?: string[]): Promise<Offer[]> {
  const surveys = (await surveyProviders(profile)).filter(
    ({ voice: { provider } }) => provider.access.includes('text') && (!only || only.includes(provider.name)),
  );
  const offers = surveys.map(async ({ voice, problem, volunteers }): Promise<Offer[]> => {
    const needsModel = Boolean(problem && !voice.model && whyMissing(voice, profile));
    if (problem && !(needsModel && !(await whyUnavailable({ ...voice, model: 'any' }, profile)))) return [];
    const { name, priceVendor, thinks, searches } = voice.provider;
    return [
      { name, family: familyOf(voice), model: voice.model, needsModel, priceVendor, thinks, searches, volunteers },
    ];
  });
  return (await Promise.all(offers)).flat();
}
