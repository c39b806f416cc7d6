import type { Access } from '../core/provider-spec.ts';
import { surveyProviders } from '../providers/choose.ts';
import { familyOf } from '../providers/family.ts';
import type { Context } from './context.ts';
import { withOtherHosts } from './hosts.ts';

export interface ProviderStatus {
  name: string;
  kind: string;
  available: boolean;
  /** Why it is not available, with the fix. */
  reason: string | null;
  /** Whether it may be picked without being named. */
  auto: boolean;
  model: string | null;
  family: string | null;
  access: readonly Access[];
  /** Whether it can search the web in a debate. */
  searches: boolean;
}

/** No model is called, and no key leaves the machine. */
export async function listProviders(context: Context): Promise<ProviderStatus[]> {
  const { profile } = await withOtherHosts(context);
  return (await surveyProviders(profile)).map(({ voice, problem, volunteers }) => {
    const { name, kind, access, searches = false } = voice.provider;
    return {
      name,
      kind,
      available: !problem,
      reason: problem ?? null,
      auto: volunteers,
      model: voice.model ?? null,
      family: familyOf(voice),
      access,
      searches,
    };
  });
}
