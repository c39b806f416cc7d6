import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import { type Profile, userConfigSchema } from '../core/profile.ts';
import { callSettings, SETTING_GROUPS } from '../core/settings.ts';
import { validate } from '../core/validate.ts';
import { executableNames } from '../providers/executable.ts';
import { jev } from '../providers/jev.ts';
import { builtInProviders, findProvider, resolveVoice } from '../providers/registry.ts';
import { readUserJson } from '../system/files.ts';
import { userConfigPath } from '../system/profile.ts';
import type { Context } from './context.ts';

/** Variables of other programs, which ours pass on. */
const FOREIGN = /^(?!E3D_)(?:(?:AWS|GIT|NODE|SSL)_\w+|\w+_(?:PROXY|HOME|DIR|API_KEY)|PATH|TMPDIR)$/i;

function settingNames(profile: Profile): string[] {
  const providers = [...builtInProviders(profile), jev];
  const groups = [...Object.values(SETTING_GROUPS), hostedSettings, ...providers.map(({ settings }) => settings)];
  return [
    ...groups.flatMap((group) => Object.values(group).map(({ name }) => name)),
    ...providers.flatMap(({ keys }) => keys),
  ];
}

/** A mistyped cap would be no cap at all. A name that does not look like ours may be meant for a provider's program. */
function checkSettingNames(path: string, { profile, say }: Context): void {
  const names = Object.keys(validate(userConfigSchema, readUserJson(path), path).settings);
  const known = names.length > 0 ? settingNames(profile) : [];
  for (const name of names) {
    if (known.includes(name) || known.includes(name.replace(/_FILE$/, '')) || FOREIGN.test(name)) continue;
    const upper = name.toUpperCase();
    if (upper.startsWith('E3D') || known.includes(upper) || known.includes(`E3D_PILOT_${upper}`))
      throw new UserError(`${path} is invalid: unknown key "settings.${name}". docs/reference.md lists the settings.`);
    const prefixes = executableNames(profile.env).map((provider) => `${provider.toUpperCase().replace(/\W/g, '_')}_`);
    if (!prefixes.some((prefix) => upper.startsWith(prefix)))
      say(`"settings.${name}" in ${path} is none of our settings, so it is only passed on to other programs.`);
  }
}

/** Throws if the shell or the user config lets no job start. */
export function checkProfile(context: Context): void {
  const { env, profile, say } = context;
  const { dryRun } = callSettings;
  if (dryRun.read(env))
    throw new UserError(`Nothing was started, since ${dryRun.name} is set. Unset it to call models.`);
  const path = userConfigPath(env);
  if (existsSync(path)) checkSettingNames(path, context);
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
