import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import { type Profile, userConfigSchema } from '../core/profile.ts';
import { callSettings, SETTING_GROUPS } from '../core/settings.ts';
import { validate } from '../core/validate.ts';
import { jev } from '../providers/jev.ts';
import { builtInProviders, findProvider, resolveVoice } from '../providers/registry.ts';
import { readUserJson } from '../system/files.ts';
import { userConfigPath } from '../system/profile.ts';
import type { Context } from './context.ts';

/** Variables of other programs, which ours pass on. */
const FOREIGN = /^(?!E3D_)(?:AWS_\w+|\w+_(?:PROXY|HOME|DIR)|PATH|TMPDIR)$/i;

function settingNames(profile: Profile): Set<string> {
  const providers = [...builtInProviders(profile), jev];
  const groups = [...Object.values(SETTING_GROUPS), hostedSettings, ...providers.map(({ settings }) => settings)];
  return new Set([
    ...groups.flatMap((group) => Object.values(group).map(({ name }) => name)),
    ...providers.flatMap(({ keys }) => keys),
  ]);
}

/** A mistyped cap would be no cap at all. */
function checkSettingNames(path: string, profile: Profile): void {
  const names = Object.keys(validate(userConfigSchema, readUserJson(path), path).settings);
  const known = names.length > 0 ? settingNames(profile) : undefined;
  const unknown = names.find(
    (name) => !known?.has(name.replace(/_FILE$/, '')) && !known?.has(name) && !FOREIGN.test(name),
  );
  if (unknown !== undefined)
    throw new UserError(`${path} is invalid: unknown key "settings.${unknown}". docs/reference.md lists the settings.`);
}

/** Throws if the shell or the user config lets no job start. */
export function checkProfile({ env, profile, say }: Context): void {
  const { dryRun } = callSettings;
  if (dryRun.read(env))
    throw new UserError(`Nothing was started, since ${dryRun.name} is set. Unset it to call models.`);
  const path = userConfigPath(env);
  if (existsSync(path)) checkSettingNames(path, profile);
  for (const spec of Object.values(profile.fallbacks).flat()) resolveVoice(spec, profile);
  // Only a notice, since a provider's program may be on the PATH of other shells.
  for (const field of ['concurrency', 'fallbacks', 'prices'] as const) {
    for (const key of Object.keys(profile[field])) {
      const name = key.split(/[:@]/)[0] as string;
      const mayBeModel = field === 'prices' && (name === key || /[./\d]/.test(name));
      if (!mayBeModel && !findProvider(name, profile))
        say(`"${field}.${key}" in ${path} has no effect, since there is no provider "${name}".`);
    }
  }
}
