import { UserError } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import type { Caller, Profile } from '../core/profile.ts';
import type { Env, Setting } from '../core/setting.ts';
import { spendSettings } from '../core/settings.ts';
import { dollars } from '../core/text.ts';
import type { Amounts } from './tally.ts';

export interface Cap {
  /** `caller` is one caller's share of a day. */
  scope: 'day' | 'run' | 'caller';
  unit: keyof Amounts;
  limit: number;
  /** The setting that raises it. */
  setting: string;
}

/** Work that a cap does not let start. */
export class OverCap extends UserError {}

export function capsOf(env: Env): Cap[] {
  const { dailyCalls, dailyTokens, dailyUsd, runCalls, runTokens, runUsd, scheduled, scheduledUsd } = spendSettings;
  const dayDollars = dailyUsd.read(env) === undefined && scheduled.read(env) ? scheduledUsd : dailyUsd;
  const settings: [Cap['scope'], Cap['unit'], Setting<number | undefined>][] = [
    ['day', 'calls', dailyCalls],
    ['day', 'tokens', dailyTokens],
    ['day', 'usd', dayDollars],
    ['run', 'calls', runCalls],
    ['run', 'tokens', runTokens],
    ['run', 'usd', runUsd],
  ];
  return settings.flatMap(([scope, unit, setting]) => {
    const limit = setting.read(env);
    return limit === undefined ? [] : [{ scope, unit, limit, setting: setting.name }];
  });
}

export function callerCaps(caller: Caller | undefined): (Cap & { unit: 'calls' | 'tokens' })[] {
  const limits = [
    ['calls', caller?.dailyCalls, mcpSettings.dailyCalls],
    ['tokens', caller?.dailyTokens, mcpSettings.dailyTokens],
  ] as const;
  return limits.flatMap(([unit, limit, { name }]) =>
    limit === undefined ? [] : [{ scope: 'caller', unit, limit, setting: name }],
  );
}

export const allCaps = ({ env, caller }: Profile): Cap[] => [...capsOf(env), ...callerCaps(caller)];

/** Sums of dollars carry rounding noise, which must not refuse a call that fits exactly. */
export const exceeds = (amount: number, { limit }: Cap): boolean => amount > limit + 1e-9;

export function capMessage({ scope, unit, limit, setting }: Cap, used: number, needed: number): string {
  const show = (amount: number): string => (unit === 'usd' ? dollars(amount) : `${Math.round(amount)} ${unit}`);
  const later = scope === 'run' ? '' : ', or wait until 00:00 UTC';
  const whose = { day: "the day's", run: "the run's", caller: "this caller's daily" }[scope];
  return `${whose} cap of ${show(limit)} leaves no room for ${show(needed)} more (${show(used)} used). Raise ${setting}${later}`;
}
