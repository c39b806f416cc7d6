import { createHmac, timingSafeEqual } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import { canonical } from './digest.ts';
import { readUserText } from './files.ts';
import { homePath, lastingRandom, openHome } from './home.ts';

/** Each signature names its purpose, so that one made for a payload can never pass as an approval. */
type Purpose = 'payload' | 'approval' | 'fingerprint' | 'store';

export interface Signer {
  sign(purpose: Purpose, content: object): string;
  verify(purpose: Purpose, content: object, signature: unknown): boolean;
}

const KEY_FILE = 'signing.key';

export function openSigner(env: Env): Signer {
  const shared = engineSettings.signingKeyFile.read(env);
  const key = shared ? readUserText(shared).trim() : lastingRandom(openHome(env), KEY_FILE);
  if (key.length < 32) {
    throw new UserError(
      `The signing key in ${shared ?? KEY_FILE} is under 32 characters. Make one with: openssl rand -hex 32`,
    );
  }
  const sign: Signer['sign'] = (purpose, content) =>
    createHmac('sha256', key)
      .update(`${purpose}\n${canonical(content)}`)
      .digest('hex');
  return {
    sign,
    verify: (purpose, content, signature) =>
      typeof signature === 'string' &&
      /^[0-9a-f]{64}$/.test(signature) &&
      timingSafeEqual(Buffer.from(signature), Buffer.from(sign(purpose, content))),
  };
}

/** For commands that only read, and so must not make a home folder. */
export function signerIfPresent(env: Env): Signer | undefined {
  return engineSettings.signingKeyFile.read(env) || existsSync(join(homePath(env), KEY_FILE))
    ? openSigner(env)
    : undefined;
}
