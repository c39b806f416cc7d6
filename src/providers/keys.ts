import { existsSync } from 'node:fs';
import { type Env, optionalText, type Setting, setting } from '../core/setting.ts';
import { readUserText } from '../system/files.ts';

export function keySettings(name: string): Setting[] {
  return [
    setting(name, optionalText, 'The API key.'),
    setting(`${name}_FILE`, optionalText, `A file with the key alone, or with an \`export ${name}=...\` line.`),
  ];
}

/** The key from its variable, or else from the file that `<name>_FILE` names. */
export function readKey(name: string, env: Env): string | undefined {
  const file = env[`${name}_FILE`];
  if (env[name]?.trim() || !file || !existsSync(file)) return env[name]?.trim() || undefined;
  const text = readUserText(file);
  const assigned = new RegExp(`^\\s*(?:export\\s+)?${name}\\s*=\\s*["']?([^"'\\s]+)`, 'm').exec(text)?.[1];
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith('#'));
  // Another variable's assignment is somebody else's key, and must not be sent to this vendor.
  const alone = lines.length === 1 && !/\s|^[A-Z][A-Z0-9_]*=[^=]/.test(lines[0] ?? '') ? lines[0] : undefined;
  return assigned ?? alone;
}

export function missingKey(name: string, env: Env): string | undefined {
  if (readKey(name, env)) return undefined;
  const file = env[`${name}_FILE`];
  if (!file) return `it has no key. Set ${name} or ${name}_FILE`;
  return `${name}_FILE is ${file}, which ${existsSync(file) ? 'does not hold the key' : 'does not exist'}. Put the key alone in that file`;
}
