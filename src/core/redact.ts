import type { Env } from './setting.ts';

const SECRET_NAME = /(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?|PAT)S?(?:_|$)/i;
const TOKEN_SHAPES = [
  /\b(?:sk|xai)-[\w-]{20,}/g,
  /\bgh[pousr]_[A-Za-z0-9]{20,}/g,
  /\b(?:github_pat_|glpat-|npm_(?=[A-Za-z0-9]{36})|xox[abprs]-)[\w-]{20,}/g,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /\bAIza[\w-]{35}/g,
  /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\sA-Za-z0-9+/=]{64,}/g,
  /(?<=\bhttps?:\/\/)(?:[\w.%~-]{1,200}:[\w.%~+=!-]{8,400}|[\w-]{20,400})(?=@)/g,
];

/** Paths, numbers and plain words (`POSTGRES_PASSWORD=postgres`) occur in ordinary text, which hiding them would corrupt. */
function looksSecret(value: string): boolean {
  return value.length >= 8 && !/^(?:[/~].*|\d+|[A-Za-z]{1,15})$/.test(value);
}

export function secretsIn(env: Env): string[] {
  return Object.entries(env).flatMap(([name, value = '']) =>
    SECRET_NAME.test(name) && !/_(?:FILE|PATH|DIR|URL)$|^GIT_CONFIG_KEY/.test(name) && looksSecret(value.trim())
      ? [value.trim()]
      : [],
  );
}

/** Hides the given values and anything in the shape of a well-known token. */
export function redactor(secrets: string[]): (text: string) => string {
  const patterns = [...secrets.toSorted((one, other) => other.length - one.length), ...TOKEN_SHAPES];
  return (text) => patterns.reduce<string>((result, pattern) => result.replaceAll(pattern, '[redacted]'), text);
}
