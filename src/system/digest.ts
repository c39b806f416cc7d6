import { createHash, randomBytes } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** Compact JSON with sorted keys, as `jq -cS` prints it. jq also escapes DEL, and digests must match its bytes. */
export function canonical(value: object): string {
  return stringify(value).replaceAll('\u007f', '\\u007f');
}

export function sha256(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}

export function randomHex(characters: number): string {
  return randomBytes(characters / 2).toString('hex');
}
