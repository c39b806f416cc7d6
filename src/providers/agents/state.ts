import { copyFileSync, existsSync, lstatSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { writeWhole } from '../../system/files.ts';
import { inputFile } from '../../system/supervised.ts';
import type { CliCall, Invocation } from './description.ts';

/** An agent can leave anything in the folder, such as a link, or a pipe that would block its reader for good. */
export const isPlainFile = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

/** Fills the call's state folder, which stands in for the user's own configuration and so leaves out their hooks. */
export function prepareState({ dir, state, access }: CliCall, launch: Invocation, loginFile: string): void {
  // Once the CLI has started, the folder is the agent's, and a link in it could lead our writes anywhere.
  if (existsSync(inputFile(dir))) return;
  rmSync(state, { recursive: true, force: true });
  mkdirSync(state, { recursive: true, mode: 0o700 });
  const place = (name: string, source: string, put: (source: string, target: string) => void): void => {
    if (!existsSync(source)) return;
    mkdirSync(dirname(join(state, name)), { recursive: true });
    put(source, join(state, name));
  };
  for (const [name, text] of Object.entries(launch.files ?? {})) {
    writeWhole(join(state, name), text, { mode: text.startsWith('#!') ? 0o700 : 0o600 });
  }
  for (const [name, source] of Object.entries(launch.links ?? {})) place(name, source, symlinkSync);
  // A link lets parallel calls share a refreshed token. An agent that can write gets a copy: a login can name commands.
  if (launch.login) place(launch.login, loginFile, access === 'edit' ? copyFileSync : symlinkSync);
}
