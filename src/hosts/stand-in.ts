import { spawn } from 'node:child_process';
import { builtFile } from '../system/installation.ts';
import { isRunning } from '../system/liveness.ts';

const PROGRAM = 'stand-in.js';

// Its input closes when the worker ends, however that happens. Until then it costs one idle shell.
const WATCH = `read -r _; for held in "$1"/guests/*/hold.json; do [ -e "$held" ] && exec "$2" "$3" "$1"; done`;

/** Leaves a process that outlives this worker, to finish the calls that it has begun for other hosts. Returns its id. */
export function leaveStandIn(home: string): number | undefined {
  const args = ['-c', WATCH, 'e3d-stand-in', home, process.execPath, builtFile(PROGRAM)];
  return spawn('/bin/sh', args, { detached: true, stdio: ['pipe', 'ignore', 'ignore'] }).on('error', console.error).pid;
}

export const isStandIn = (pid: number | undefined): boolean => isRunning(pid, PROGRAM);
