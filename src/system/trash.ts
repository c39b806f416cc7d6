import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { randomHex } from './digest.ts';

const trashOf = (home: string): string => join(home, 'trash');

/** No reader sees the folder half deleted. */
export function moveToTrash(home: string, folder: string): void {
  mkdirSync(trashOf(home), { recursive: true });
  renameSync(folder, join(trashOf(home), randomHex(12)));
}

function startEmptying(home: string): ChildProcess {
  // All of the trash, so that what a crash left goes too. Some package managers leave folders read-only.
  const script = 'cd "$1" && { command -p rm -rf ./* || { command -p chmod -R u+rwX .; command -p rm -rf ./*; }; }';
  return spawn('/bin/sh', ['-c', script, 'e3d-trash', trashOf(home)], { env: {}, detached: true, stdio: 'ignore' });
}

export async function emptyTrash(home: string): Promise<void> {
  if (existsSync(trashOf(home))) await once(startEmptying(home), 'exit');
}

/** Takes a folder away at once and deletes it in the background, since one with dependencies in it can take many seconds. */
export function discardFolder(home: string, folder: string): void {
  if (!existsSync(folder)) return;
  moveToTrash(home, folder);
  startEmptying(home)
    .on('error', () => {})
    .unref();
}
