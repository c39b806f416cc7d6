import * as z from 'zod';
import type { Sandbox } from '../../../system/sandbox.ts';
import type { ProviderCall } from '../../provider.ts';

/** What one use of a tool works with. */
export interface ToolUse {
  call: ProviderCall;
  sandbox: Sandbox;
  /** This use's own folder. It is the same after a crash, and is deleted once the result is in the checkpoint. */
  dir: string;
  /** Fires when the call is cancelled or out of time. */
  signal: AbortSignal;
}

export interface Tool {
  description: string;
  inputSchema: z.ZodType;
  /** What it throws is shown to the model. Running it again after a crash must not do its work twice. */
  run(input: unknown, use: ToolUse): string | Promise<string>;
}

export function defineTool<Shape extends z.ZodRawShape>(
  description: string,
  shape: Shape,
  run: (input: z.output<z.ZodObject<Shape>>, use: ToolUse) => string | Promise<string>,
): Tool {
  const inputSchema = z.object(shape);
  return {
    description,
    inputSchema,
    run(input, use) {
      const parsed = inputSchema.safeParse(input);
      if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
      return run(parsed.data, use);
    },
  };
}

/** Most characters in a tool's result. */
export const RESULT_CHARS = 30_000;

/** Keeps the start and the end, where a command says what it is doing and how that went. */
export function clip(text: string, limit = RESULT_CHARS): string {
  if (text.length <= limit) return text;
  const kept = `${text.slice(0, limit / 2)}\n[The middle is left out. Ask for less at a time.]\n${text.slice(-limit / 2)}`;
  // Vendors refuse a request that holds half of a character.
  return Buffer.from(kept).toString();
}
