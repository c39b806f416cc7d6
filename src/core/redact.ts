import type { Env } from './setting.ts';

const SECRET_NAME = /SECRET|PASSW(?:OR)?D|(?:KEY|TOKEN|CREDENTIAL)S?(?:_|$)|(?:^|_)(?:PASS|PAT|PWD)(?:_|$)/i;
const TOKEN_SHAPES = [
  /\b(?:sk|xai)-(?=[\w-]{0,40}[A-Za-z0-9]{16})(?=[\w-]{0,200}\d)[\w-]{20,}/g,
  /\bgh[pousr]_[A-Za-z0-9]{20,}/g,
  /\b(?:github_pat_|glpat-|npm_(?=[A-Za-z0-9]{36})|xox[abprs]-)[\w-]{20,}/g,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /\bAIza[\w-]{35}/g,
  /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\sA-Za-z0-9+/=]{64,}/g,
  /(?<=:\/\/[\w.%~-]{0,200}:)(?![a-z]{1,15}@)[\w.%~+=!*-]{6,400}(?=@)/g,
  /(?<=\bhttps?:\/\/)[\w-]{20,400}(?=@)/g,
];

/** Paths, numbers and plain words (`POSTGRES_PASSWORD=postgres`) occur in ordinary text, which hiding them would corrupt. */
function looksSecret(value: string): boolean {
  const isPath = /^[/~]/.test(value) && !/^[A-Za-z0-9/+=]{32,}$/.test(value);
  return value.length >= 8 && !isPath && !/^(?:\d+|[A-Za-z]{1,15})$/.test(value);
}

export function secretsIn(env: Env): string[] {
  const values = Object.entries(env).map(([name, value = '']) => {
    const inUrl = /^\w[\w+.-]*:\/\/[^\s:/@]*:([^\s/]+)@/.exec(value)?.[1];
    return (
      inUrl ?? (SECRET_NAME.test(name) && !/_(?:FILE|PATH|DIR|URL)$|^GIT_CONFIG_KEY/.test(name) ? value.trim() : '')
    );
  });
  return values.filter(looksSecret);
}

/** Hides the given values and anything in the shape of a well-known token. */
export function redactor(secrets: string[]): (text: string) => string {
  const patterns = [...secrets.toSorted((one, other) => other.length - one.length), ...TOKEN_SHAPES];
  return (text) => patterns.reduce<string>((result, pattern) => result.replaceAll(pattern, '[redacted]'), text);
}
