import * as z from 'zod';
import { validate } from './validate.ts';

export type Env = Readonly<Record<string, string | undefined>>;

/** An environment variable, declared once. The reference page is generated from these. */
export interface Setting<Value = unknown> {
  name: string;
  description: string;
  schema: z.ZodType<Value>;
  /** An empty variable counts as unset. A bad value is a `UserError`. */
  read(env: Env): Value;
}

export function setting<Value>(name: string, schema: z.ZodType<Value>, description: string): Setting<Value> {
  const read = (env: Env): Value =>
    validate(schema, env[name]?.trim() || undefined, `The setting ${name}`, 'Correct it or unset it.');
  return { name, description, schema, read };
}

export const optionalText = z.string().optional();
export const wholeNumber = z.coerce.number().int().min(0);
export const positiveWhole = z.coerce.number().int().min(1);
export const seconds = z.coerce.number().min(0).max(604_800);
