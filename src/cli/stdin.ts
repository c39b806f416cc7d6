import { fstatSync } from 'node:fs';
import { UserError } from '../core/errors.ts';
import { LIMITS } from '../core/limits.ts';
import { say } from './output.ts';

const NOTICE_MS = 3000;

/** Reads standard input to its end, however long that takes. */
export async function readInput(): Promise<Buffer> {
  const notice = setTimeout(say, NOTICE_MS, 'Waiting for the end of standard input. To send none, add </dev/null.');
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of process.stdin) {
      size += chunk.length;
      if (size > LIMITS.fileBytes)
        throw new UserError(`The piped input is larger than ${LIMITS.fileBytes / 2 ** 20} MB. Send less.`);
      chunks.push(chunk);
    }
  } finally {
    clearTimeout(notice);
  }
  return Buffer.concat(chunks);
}

/** `parent` is the socket of a program that started us. Such programs often leave it open with nothing to send. */
export function inputKind(): 'none' | 'parent' | 'pipe' {
  const stat = fstatSync(0);
  return stat.isCharacterDevice() ? 'none' : stat.isSocket() ? 'parent' : 'pipe';
}

/** Resolves with true when standard input first has something to read, and with false if it ends empty. */
export const firstInput = (): Promise<boolean> =>
  new Promise((resolve) => process.stdin.once('readable', () => resolve(process.stdin.readableLength > 0)));
