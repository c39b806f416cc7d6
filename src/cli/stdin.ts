import { fstatSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import { LIMITS } from '../core/limits.ts';

const PIPE_PATIENCE_MS = 10_000;
const SOCKET_PATIENCE_MS = 25;

/**
 * What was piped in, if anything. Programs that start us often leave standard input open and silent, so unless it was
 * asked for by name, the wait for its first byte is bounded: long for a shell's pipe, brief for a parent's socket.
 */
export async function readPiped(wanted: boolean): Promise<Uint8Array | 'silent' | undefined> {
  const stat = fstatSync(0);
  if (!wanted && stat.isCharacterDevice()) return undefined;
  if (!wanted && !stat.isFile()) {
    const began = await new Promise<boolean>((resolve) => {
      const timer = setTimeout(
        () => setImmediate(resolve, false),
        stat.isFIFO() ? PIPE_PATIENCE_MS : SOCKET_PATIENCE_MS,
      );
      process.stdin.once('readable', () => resolve(clearTimeout(timer) === undefined));
    });
    if (!began) return 'silent';
  }
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    size += chunk.length;
    if (size > LIMITS.fileBytes)
      throw new UserError(`The piped input is larger than ${LIMITS.fileBytes / 2 ** 20} MB. Send less.`);
    chunks.push(chunk);
  }
  return size === 0 && stat.isFIFO() ? 'silent' : Buffer.concat(chunks);
}
