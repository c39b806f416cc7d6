import type { Context } from '../../app/context.ts';

/** Carries out one command with its parsed options and arguments. It sets `process.exitCode` for a bad result. */
export type Handler<Options = object> = (
  context: Context,
  options: Options & { json?: boolean; repo?: string },
  args: string[],
) => Promise<void> | void;
