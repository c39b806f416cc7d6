import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { canonical, randomHex, sha256 } from '../system/digest.ts';
import { namesIn, readJsonIfPresent, writeWhole } from '../system/files.ts';

interface Issued {
  expiresAt: number;
  /** The digest of everything that the token stands for. */
  subject: string;
}

const folderOf = (home: string): string => join(home, 'callers', 'plans');
const fileOf = (home: string, token: string): string => join(folderOf(home), `${sha256(token)}.json`);

/** Proof that a caller has been shown `subject`. */
export function issuePlanToken(home: string, subject: object, seconds: number): string {
  for (const name of namesIn(folderOf(home)).filter((name) => name.endsWith('.json'))) {
    const path = join(folderOf(home), name);
    if ((readJsonIfPresent<Issued>(path)?.expiresAt ?? 0) < Date.now()) rmSync(path, { force: true });
  }
  const token = randomHex(24);
  const issued: Issued = { expiresAt: Date.now() + seconds * 1000, subject: sha256(canonical(subject)) };
  writeWhole(fileOf(home, token), JSON.stringify(issued));
  return token;
}

export const spendPlanToken = (home: string, token: string): void => rmSync(fileOf(home, token), { force: true });

/** Throws unless the token stands for `subject` as it is now. One that does not is void, even if the change is undone. */
export function checkPlanToken(home: string, token: string, subject: object): void {
  const issued = readJsonIfPresent<Issued>(fileOf(home, token));
  let problem: string | undefined;
  if (!issued) problem = 'is unknown, expired or already used';
  else if (issued.expiresAt < Date.now()) problem = 'has expired';
  else if (issued.subject !== sha256(canonical(subject)))
    problem = "is void: the run, its spec, its config or the repository's HEAD has changed since the plan was shown";
  if (!problem) return;
  spendPlanToken(home, token);
  throw new UserError(`The plan_token ${problem}. Get a new one from e3d_pilot_code_plan.`);
}
