import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { LIMITS } from '../../../core/limits.ts';
import { readIfPresent, writeWhole } from '../../../system/files.ts';
import { insideWorktree } from './paths.ts';
import { clip, defineTool, RESULT_CHARS } from './tool.ts';

const path = z.string().describe('Relative to the root of the repository.');

function bytesOf(file: string): Buffer {
  const stats = statSync(file);
  // Opening a named pipe would hang the whole worker.
  if (!stats.isFile()) throw new Error('that is not a file');
  if (stats.size > LIMITS.fileBytes) throw new Error('that file is too large; search it instead');
  return readFileSync(file);
}

export const read = defineTool(
  'Reads a text file, with line numbers that are not part of it. A long file comes in parts.',
  {
    path,
    offset: z.number().min(1).optional().describe('The first line to show.'),
    limit: z.number().min(1).optional().describe('Most lines to show.'),
  },
  ({ path, offset = 1, limit = Infinity }, { call, sandbox }) => {
    const bytes = bytesOf(insideWorktree(sandbox.worktree, path));
    if (bytes.includes(0)) throw new Error('that file is binary');
    // Redacted whole, since a part of a secret would not be recognised.
    const lines = call.redact(bytes.toString()).replace(/\n$/, '').split('\n');
    if (offset > lines.length) throw new Error(`that file ends at line ${lines.length}`);
    let shown = '';
    for (const [index, line] of lines.slice(offset - 1).entries()) {
      const numbered = `${offset + index}\t${clip(line, RESULT_CHARS / 10)}\n`;
      if (index >= limit || shown.length + numbered.length > RESULT_CHARS - 100) {
        return `${shown}[The file has ${lines.length} lines. Read on from offset ${offset + index}.]`;
      }
      shown += numbered;
    }
    return shown;
  },
);

export const write = defineTool(
  'Creates a file, with its folders, or replaces the whole of one.',
  { path, content: z.string() },
  ({ path, content }, { call, sandbox }) => {
    const file = insideWorktree(sandbox.worktree, path);
    const before = existsSync(file) ? bytesOf(file).toString() : '';
    if (content.includes('[redacted]') && call.redact(before) !== before) {
      throw new Error('that would overwrite what was hidden from you as [redacted]; edit around it instead');
    }
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
    return `Wrote ${path}.`;
  },
);

function replaced(bytes: Buffer, old: string, replacement: string, everywhere?: boolean): string {
  const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  // Models write "\n" whatever the file has.
  const isWindows = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
  const fitted = (part: string): string => (isWindows ? part.replace(/\r?\n/g, '\r\n') : part);
  const pieces = text.split(fitted(old));
  if (pieces.length === 1) throw new Error('old_text is not in the file');
  if (pieces.length > 2 && !everywhere) {
    throw new Error(`old_text is in the file ${pieces.length - 1} times; give more of it, or set replace_all`);
  }
  return pieces.join(fitted(replacement));
}

export const edit = defineTool(
  'Replaces exact text in a file. It must occur once, unless replace_all is set.',
  { path, old_text: z.string().min(1), new_text: z.string(), replace_all: z.boolean().optional() },
  ({ path, old_text, new_text, replace_all }, { sandbox, dir }) => {
    const file = insideWorktree(sandbox.worktree, path);
    // The outcome is stored first, so that after a crash it is written again and not worked out from the edited file.
    const staged = join(dir, 'edited');
    const content = readIfPresent(staged) ?? replaced(bytesOf(file), old_text, new_text, replace_all);
    writeWhole(staged, content);
    writeFileSync(file, content);
    return `Edited ${path}.`;
  },
);
