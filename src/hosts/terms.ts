import type { Limit, Terms } from '../core/hosts/types.ts';
import type { Env } from '../core/setting.ts';
import { spendSettings } from '../core/settings.ts';
import { capsOf } from '../spend/caps.ts';

const SETTINGS = {
  day: { calls: spendSettings.dailyCalls, tokens: spendSettings.dailyTokens, usd: spendSettings.dailyUsd },
  run: { calls: spendSettings.runCalls, tokens: spendSettings.runTokens, usd: spendSettings.runUsd },
};

export const settingOf = ({ scope, unit }: Limit): string => SETTINGS[scope][unit].name;

export const limitsOf = (env: Env): Limit[] =>
  capsOf(env).flatMap(({ scope, unit, limit }) => (scope === 'day' || scope === 'run' ? [{ scope, unit, limit }] : []));

export const termsOf = (env: Env): Terms => ({ limits: limitsOf(env), scheduled: spendSettings.scheduled.read(env) });

/** This host's environment for a sender's work: of two caps, the lower holds. */
export function underTerms(env: Env, { limits, scheduled }: Terms): Env {
  const highestFirst = [...limitsOf(env), ...limits].sort((one, other) => other.limit - one.limit);
  return {
    ...env,
    ...(scheduled && { [spendSettings.scheduled.name]: '1' }),
    ...Object.fromEntries(highestFirst.map((limit) => [settingOf(limit), String(limit.limit)])),
  };
}
