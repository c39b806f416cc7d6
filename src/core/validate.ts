import type * as z from 'zod';
import { UserError } from './errors.ts';

function describe(issue: z.core.$ZodIssue): string {
  const at = (path: PropertyKey[]): string => `"${path.map(String).join('.')}"`;
  if (issue.code === 'unrecognized_keys') {
    return `unknown key ${issue.keys.map((key) => at([...issue.path, key])).join(', ')}`;
  }
  if (issue.path.length === 0) return issue.message;
  return `${at(issue.path)}${issue.input === undefined ? ' is missing' : `: ${issue.message}`}`;
}

/** Checks outside input once, at the door. The error is one line that names each offending key. */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  subject: string,
  fix = 'Correct it and try again.',
): z.output<Schema> {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  throw new UserError(`${subject} is invalid: ${parsed.error.issues.slice(0, 5).map(describe).join('; ')}. ${fix}`);
}
