/** One word for a POSIX shell, whatever it holds. */
export const shellWord = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

/** A command for a person to paste, with quotes only where they are needed. */
export const shellLine = (argv: string[]): string =>
  argv.map((word) => (/^[\w/.,:=@+-]+$/.test(word) ? word : shellWord(word))).join(' ');
