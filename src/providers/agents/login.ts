import { realpathSync } from 'node:fs';
import { writeWhole } from '../../system/files.ts';
import { isPlainFile } from './state.ts';
import { isRecord, readConfig } from './user-files.ts';

const TOKEN_FIELD = /^(?:(?:access|refresh|id)(?:_token)?|key)$/;
const EXPIRY_FIELD = /^(?:expires(?:_at)?|expiry_date)$/;
/** Leaves out what a CLI would expand, such as pi's "!command". */
const PLAIN_VALUE = /^\w[\w.:;=+/~-]*$/;

/** `own` with the tokens of each login in `lent` that expires later, and nothing else of it. */
function refreshed(own: unknown, lent: unknown): unknown {
  if (!isRecord(own) || !isRecord(lent)) return own;
  const expiry = Object.keys(own).find((field) => EXPIRY_FIELD.test(field)) ?? '';
  const endOf = (login: typeof own): number => new Date(login[expiry] as string | number).getTime();
  const isNewer = endOf(lent) > endOf(own);
  const fields = Object.entries(own).map(([field, value]) => {
    const offered = lent[field];
    const isToken = field === expiry || TOKEN_FIELD.test(field);
    const taken = isNewer && isToken && typeof offered === typeof value && PLAIN_VALUE.test(String(offered));
    return [field, taken ? offered : refreshed(value, offered)];
  });
  return Object.fromEntries(fields);
}

/** A refresh token works once, so a CLI that refreshed a copy of the login would otherwise log the user out. */
export function keepRefreshedTokens(copy: string, loginFile: string): void {
  if (!isPlainFile(copy)) return;
  const own = readConfig(loginFile);
  const merged = refreshed(own, readConfig(copy));
  if (JSON.stringify(merged) === JSON.stringify(own)) return;
  writeWhole(realpathSync(loginFile), JSON.stringify(merged, null, 2), { mode: 0o600, flush: true });
}
