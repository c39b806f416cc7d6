import { spawnSync } from 'node:child_process';
import { PILOT } from './scratch.ts';
import { tour } from './tour.ts';

const args = process.argv.slice(2);
if (args.length === 0) await tour();
else {
  // The command handles Ctrl-C itself, and this process must outlast it.
  process.on('SIGINT', () => {});
  // npm moves to the package's folder, but the command is about the folder that the user is in.
  const { status } = spawnSync(process.execPath, [PILOT, ...args], { cwd: process.env.INIT_CWD, stdio: 'inherit' });
  process.exit(status ?? 1);
}
