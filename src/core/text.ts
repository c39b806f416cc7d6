// biome-ignore lint/suspicious/noControlCharactersInRegex: removing them is the purpose
const ESCAPES = /\u001b(?:\[[0-?]*[ -/]*[@-~]|\][^\u0007\u001b\n]*(?:\u0007|\u001b\\))/g;
const CONTROLS = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text that cannot move a terminal's cursor, retitle its window or reorder what it shows. */
export function plain(text: string): string {
  return text.replace(ESCAPES, '').replace(CONTROLS, '');
}

export function unixLines(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

/** Characters that a model reads and a person does not see, but for the joiners and marks that scripts and emoji need. */
const UNSEEN = /[^\P{Cc}\n\t]|(?![\u200c-\u200f]|\ufe0f)\p{Default_Ignorable_Code_Point}/gu;

/** For text that a person will be asked to approve, and that we may change. */
export const onlySeen = (text: string): string => plain(unixLines(text)).replace(UNSEEN, '');

const spell = (character: string): string => `{U+${character.codePointAt(0)?.toString(16).toUpperCase()}}`;

/** For such text that is already on record. Odd line breaks count too: one ends a comment in code that a diff shows as one line. */
export const spelledOut = (text: string): string =>
  text
    .replaceAll('\r\n', '\n')
    .replace(UNSEEN, spell)
    .replace(/[\u2028\u2029]/g, spell);

/** A label for lists, histories and messages. */
export function oneLine(text: string, limit = 300): string {
  const line = plain(text.trimStart().slice(0, limit * 8))
    .replace(/\s+/g, ' ')
    .trim();
  return line.length > limit ? `${line.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…` : line;
}

/** The start of a long text. */
export function head(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit).replace(/[\ud800-\udbff]$/, '')}\n… (cut short)` : text;
}

/** The end of a long output, which is where a failing command says why. */
export function tail(text: string, limit: number): string {
  return text.length > limit ? `…${text.slice(1 - limit)}` : text;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** Wraps text in a code fence that nothing inside it can close. */
export function fenced(text: string, language = ''): string {
  let longest = 2;
  for (const [run] of text.matchAll(/`{3,}/g)) longest = Math.max(longest, run.length);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

/** Joins the parts that are present into paragraphs. */
export function paragraphs(...parts: (string | false | undefined)[]): string {
  return `${parts.filter(Boolean).join('\n\n')}\n`;
}

/** UTC in whole seconds, as the ledger writes it. */
export function timestamp(date = new Date()): string {
  return `${date.toISOString().slice(0, 19)}Z`;
}

/** The present time as a part of an id. */
export const idStamp = (): string => timestamp().replace(/\D/g, '');

/** An estimate, for providers that report no counts. */
export const tokensIn = (value: unknown): number =>
  Math.ceil((typeof value === 'string' ? value : JSON.stringify(value)).length / 4);

export const dollars = (amount: number): string => `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;

/** An unknown price is never shown as zero. */
export function cost({ usd, unknown_price_calls: unknown }: { usd: number; unknown_price_calls: number }): string {
  if (unknown === 0) return dollars(usd);
  return usd > 0 ? `${dollars(usd)} + ${unknown} of unknown price` : 'unknown';
}
