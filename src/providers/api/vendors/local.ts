import { resolve } from 'node:path';
import * as z from 'zod';
import { seconds, setting } from '../../../core/setting.ts';
import { withLock } from '../../../system/lock.ts';
import { readKey } from '../../keys.ts';
import { type ApiDescription, httpUrl, modelSetting } from '../description.ts';
import { connectChat } from './chat.ts';

const KEY = 'LOCAL_MODEL_API_KEY';
const model = modelSetting('LOCAL_MODEL_NAME');
const baseUrl = setting(
  'LOCAL_MODEL_ENDPOINT',
  httpUrl.optional(),
  'An OpenAI-compatible endpoint, as in `http://localhost:11434/v1`.',
);
const lockDir = setting(
  'LOCAL_MODEL_LOCK_DIR',
  z.string().startsWith('/', 'expected an absolute path').optional(),
  'The lock that lets one request at a time through, across the machine. Default: `e3d-pilot-qwen.lock` in `$TMPDIR` or `/tmp`.',
);
const lockTimeout = setting('LOCAL_MODEL_LOCK_TIMEOUT', seconds.default(900), 'Most seconds to wait for that lock.');

export const local: ApiDescription = {
  name: 'local',
  family: null,
  prefix: 'LOCAL_MODEL',
  key: KEY,
  keyIsOptional: true,
  model,
  baseUrl,
  settings: [baseUrl, model, lockDir, lockTimeout],
  concurrency: 1,
  // A server that wants a key may well send a bill.
  free: (env) => !readKey(KEY, env),
  // Two requests at once can run a model's server out of memory. The lock is the original tool's, so it is shared with that too.
  inTurn({ env, signal }, request) {
    const lock = resolve(env.TMPDIR || '/tmp', lockDir.read(env) ?? 'e3d-pilot-qwen.lock');
    return withLock(lock, request, { signal, timeoutMs: lockTimeout.read(env) * 1000 });
  },
  connect: connectChat,
};
