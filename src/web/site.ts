import type { Context as Request } from 'hono';
import type * as z from 'zod';
import type { Context } from '../app/context.ts';
import type { Place } from '../app/places.ts';
import { oneLine } from '../core/text.ts';
import { validate } from '../core/validate.ts';
import { refuse } from './access.ts';

/** What one dashboard shows, and in whose name it acts. */
export interface Site {
  context: Context;
  /** The same, for pages that read every place. */
  reader: Context;
  places: Place[];
  /** Default: as on the command line. */
  actor?: string;
}

export interface SiteInfo extends Omit<Site, 'context' | 'reader'> {
  csrf?: string;
}

export function placeNamed({ places }: Site, name = ''): Place {
  return (
    places.find((place) => place.name === name) ??
    refuse(404, `This dashboard does not show "${oneLine(name, 100)}". Start it with that repository as --repo.`)
  );
}

export const queryOf = <Schema extends z.ZodType>(c: Request, schema: Schema): z.output<Schema> =>
  validate(schema, c.req.query(), 'The address');

export async function bodyOf<Schema extends z.ZodType>(c: Request, schema: Schema): Promise<z.output<Schema>> {
  return validate(schema, await c.req.json().catch(() => undefined), 'The request', 'Reload the page.');
}

/** What a command would say beside its result. */
export type Noticed<Result = unknown> = { result: Result; notices: string[] };

export async function noticing<Result>(
  { context }: Pick<Site, 'context'>,
  work: (context: Context) => Promise<Result>,
): Promise<Noticed<Result>> {
  const notices: string[] = [];
  return { result: await work({ ...context, say: (notice) => notices.push(notice) }), notices };
}
