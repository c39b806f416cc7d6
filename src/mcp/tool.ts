import type { ToolAnnotations } from '@modelcontextprotocol/sdk/types.js';
import * as z from 'zod';
import { requireAllowed } from '../app/allowlist.ts';
import type { CallerContext } from '../app/caller.ts';
import { pinConfig } from '../app/caller-config.ts';

/** `unasked`: the editor cannot ask, or the question ran out of time. */
export type PersonsAnswer = 'yes' | 'no' | 'unasked';

/** One call of a tool. */
export interface Call {
  context: CallerContext;
  /** Who ledger entries are recorded under. */
  actor: string;
  /** What the app has had to say so far. */
  notices: string[];
  /** The client has withdrawn the call. */
  cancelled: AbortSignal;
  /** The client has stopped listening. */
  gone: AbortSignal;
  progress(message: string): void;
  /** The editor's workspace folders. */
  folders(): Promise<string[]>;
  /** Puts a question to the person in the editor's own prompt, which its model cannot answer. Absent if it has none. */
  askPerson?(title: string, message: string): Promise<PersonsAnswer>;
}

const FREE = 'FREE.';
const SPENDS = 'SPENDS MODEL CREDITS.';
const hints = (readOnlyHint: boolean, destructiveHint: boolean, idempotentHint: boolean, openWorldHint: boolean) => ({
  readOnlyHint,
  destructiveHint,
  idempotentHint,
  openWorldHint,
});

/** What a kind of tool costs, and what clients are told about it. Whatever spends is not read-only, so editors ask first. */
const EFFECTS = {
  reads: [FREE, hints(true, false, true, false)],
  records: [FREE, hints(false, false, false, false)],
  stops: [FREE, hints(false, true, true, false)],
  spends: [SPENDS, hints(false, false, false, true)],
  codes: [SPENDS, hints(false, true, false, true)],
} satisfies Record<string, [string, ToolAnnotations]>;

interface Declaration<Input extends z.ZodRawShape, Output extends z.ZodObject, Extra = unknown> {
  name: string;
  title: string;
  description: string;
  effect: keyof typeof EFFECTS;
  input: Input;
  /** Also a filter: a field that it does not name is not sent. */
  output: Output;
  run(input: z.output<z.ZodObject<Input>> & Extra, call: Call): z.input<Output> | Promise<z.input<Output>>;
  /** Default: the result as JSON. */
  text?(output: z.output<Output>): string;
}

export interface Tool
  extends Pick<Declaration<z.ZodRawShape, z.ZodObject>, 'name' | 'title' | 'description' | 'output'> {
  input: z.ZodObject;
  annotations: ToolAnnotations;
  run(input: object, call: Call): unknown;
  text?(output: object): string;
  /** Its own way to report a failure. Where `of` returns nothing, the error is reported as any other tool's. */
  failure?: { shape?: z.ZodObject; of(error: unknown): { text: string; data?: Record<string, unknown> } | undefined };
}

export function tool<Input extends z.ZodRawShape, Output extends z.ZodObject>(
  declaration: Declaration<Input, Output>,
): Tool {
  const { title, description, effect, input } = declaration;
  const [cost, annotations] = EFFECTS[effect];
  return {
    ...(declaration as Declaration<z.ZodRawShape, z.ZodObject>),
    description: `${cost} ${description}`,
    input: z.strictObject(input),
    annotations: { title, ...annotations },
  };
}

const repo = z.string().min(1).max(4096).describe('Absolute path of the top level of an allowed git repository.');

/** A tool that takes a repository. It runs only on an allowed one, and sees its real path. */
export function repoTool<Input extends z.ZodRawShape, Output extends z.ZodObject>(
  declaration: Declaration<Input, Output, { repo: string }>,
): Tool {
  const unchecked = tool({ ...declaration, input: { repo, ...declaration.input } } as Declaration<Input, Output>);
  return {
    ...unchecked,
    async run(input: { repo: string }, call) {
      const repository = await requireAllowed(call.context, input.repo, await call.folders());
      const { root } = repository;
      const context = { ...call.context, opened: new Map([[root, repository]]) };
      await pinConfig(context, root);
      return unchecked.run({ ...input, repo: root }, { ...call, context });
    },
  };
}

export const text = z.string();
export const maybeText = z.string().nullable();
export const texts = z.array(z.string());
export const amount = z.number();
export const maybeAmount = z.number().nullable();
export const words = (most: number) => z.string().trim().min(1).max(most);
