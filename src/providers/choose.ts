import type { Profile } from '../core/profile.ts';
import { familyOf } from './family.ts';
import { allProviders, resolveVoice, type Voice, whyUnavailable } from './registry.ts';

export interface Survey {
  voice: Voice;
  /** Why it cannot be used, with the fix. */
  problem?: string;
  /** Whether it may be picked unasked. */
  volunteers: boolean;
}

/** The state of every provider. No model is called. */
export function surveyProviders(profile: Profile): Promise<Survey[]> {
  return Promise.all(
    allProviders(profile).map(async ({ name }) => {
      const voice = resolveVoice(name, profile);
      const problem = await whyUnavailable(voice, profile);
      return { voice, problem, volunteers: !problem && voice.provider.volunteers(profile.env) };
    }),
  );
}

/** The first voice of each vendor, since two routes to one model are not two opinions. */
export function onePerFamily(voices: Voice[]): Voice[] {
  const families = voices.map((voice) => familyOf(voice) ?? voice.spec);
  return voices.filter((_, index) => families.indexOf(families[index] as string) === index);
}

/** The providers that may be used without being named: logged-in CLIs and those that the user configured for us. */
export async function volunteers(profile: Profile): Promise<Voice[]> {
  return (await surveyProviders(profile)).filter((survey) => survey.volunteers).map(({ voice }) => voice);
}
