import { existsSync } from 'node:fs';
import { rootMessage } from '../core/errors.ts';
import { type Env, optionalText, type Setting, setting } from '../core/setting.ts';
import { readUserText } from '../system/files.ts';

export function keySettings(name: string, description = 'The API key.'): Setting[] {
  return [
    setting(name, optionalText, description),
    setting(`${name}_FILE`, optionalText, `A file with the key alone, or with an \`export ${name}=...\` line.`),
  ];
}

function keyIn(text: string, name: string): string | undefined {
  const assigned = new RegExp(`^\\s*(?:export\\s+)?${name}[ \\t]*=[ \\t]*["']?([^"'\\s]+)`, 'm').exec(text)?.[1];
  const [line = '', ...more] = text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith('#'));
  // Another variable's assignment is somebody else's key, and must not be sent to this vendor.
  const alone = more.length === 0 && !/\s|^[A-Z][A-Z0-9_]*=(?!=)/.test(line);
  return assigned ?? ((alone && line.replace(/^(["'])(.*)\1$/, '$2')) || undefined);
}

/** It never throws: every job reads every key, and one provider's bad file must not stop the others. */
function findKey(name: string, env: Env): { key?: string; problem?: string } {
  const [given, file] = [env[name]?.trim(), env[`${name}_FILE`]];
  if (given) return { key: given };
  if (!file) return { problem: `it has no key. Set ${name} or ${name}_FILE` };
  const bad = (why: string) => ({ problem: `${name}_FILE is ${file}, which ${why}. Put the key alone in that file` });
  if (!existsSync(file)) return bad('does not exist');
  try {
    const key = keyIn(readUserText(file), name);
    return key ? { key } : bad('does not hold the key');
  } catch (error) {
    return { problem: `${name}_FILE is unusable. ${rootMessage(error).replace(/\.$/, '')}` };
  }
}

/** The key from its variable, or else from the file that `<name>_FILE` names. */
export const readKey = (name: string, env: Env): string | undefined => findKey(name, env).key;

export const missingKey = (name: string, env: Env): string | undefined => findKey(name, env).problem;

/** For a key that may be left out: only a file that was named and yields none is a problem. */
export const brokenKeyFile = (name: string, env: Env): string | undefined =>
  env[`${name}_FILE`] ? missingKey(name, env) : undefined;
