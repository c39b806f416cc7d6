import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { randomHex } from './digest.ts';

/** Takes a folder away at once and deletes it in the background, since one with dependencies in it can take many seconds. */
export function discardFolder(home: string, folder: string): void {
  if (!existsSync(folder)) return;
  const trash = join(home, 'trash');
  mkdirSync(trash, { recursive: true });
  renameSync(folder, join(trash, randomHex(12)));
  // All of the trash, so that what a crash left goes too. Some package managers leave folders read-only.
  const script = 'command -p rm -rf "$1"/* || { command -p chmod -R u+rwX "$1"; command -p rm -rf "$1"/*; }';
  spawn('/bin/sh', ['-c', script, 'e3d-trash', trash], { env: {}, detached: true, stdio: 'ignore' })
    .on('error', () => {})
    .unref();
}
