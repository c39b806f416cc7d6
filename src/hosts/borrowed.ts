import type { Elsewhere } from '../core/hosts/types.ts';
import type { Provider } from '../providers/provider.ts';
import { settingOf } from './terms.ts';

/** A provider that this host lacks, and whose text-only calls go to a worker that has it. */
export function borrowedProvider(offer: Elsewhere['providers'][number]): Provider {
  const { name, family, model, priceVendor, thinks, searches, absent, limits } = offer;
  return {
    ...{ name, family, priceVendor, thinks, searches },
    kind: 'remote',
    access: ['text'],
    settings: [],
    keys: [],
    caps: limits.map((limit) => ({ ...limit, setting: `${settingOf(limit)} on host ${limit.host}` })),
    defaultModel: () => model,
    missing: (_, asked) =>
      absent ?? (offer.needsModel && !asked ? `it has no model. Write ${name}:<model>` : undefined),
    volunteers: () => offer.volunteers,
    call: async (call) => (await import('./send-call.ts')).sendCall(name, call),
  };
}
