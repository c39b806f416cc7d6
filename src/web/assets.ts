import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import { builtFile } from '../app/installation.ts';
import { refuse } from './access.ts';

/** The built pages. They are read once, so no request names a file, and an upgrade cannot mix two versions. */
export function assets(): Hono {
  const folder = builtFile('web');
  const files = new Map(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
  return new Hono()
    .get('/assets/:name', (c) => {
      const name = c.req.param('name');
      const bytes = files.get(name) ?? refuse(404, 'There is no such file. Reload the page.');
      if (/-[A-Z0-9]{8}\./.test(name)) c.header('Cache-Control', 'private, max-age=31536000, immutable');
      return c.body(bytes, 200, { 'Content-Type': getMimeType(name) ?? 'application/octet-stream' });
    })
    .get('*', (c) => c.html(String(files.get('index.html'))));
}
