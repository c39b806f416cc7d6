import { spawn } from 'node:child_process';
import type { LaunchOrder, LaunchReport } from './launcher.ts';

// The launcher process. It ends with the worker that started it; what it launched does not.
process.on('disconnect', () => process.exit());
process.on('message', ({ id, argv: [program = '', ...args], cwd, env }: LaunchOrder) => {
  const report = (error?: Error): unknown =>
    process.send?.({ id, error: error?.message } satisfies LaunchReport, () => {});
  try {
    spawn(program, args, { cwd, env, detached: true, stdio: 'ignore' })
      .once('error', report)
      .once('exit', () => report());
  } catch (error) {
    report(error as Error);
  }
});
