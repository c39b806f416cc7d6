/** What the payload codec hands over in place of anything whose signature is missing or wrong. */
export const UNSIGNED = { refused: 'unsigned payload' } as const;

/** Everything that we send carries a payload, so an absent one is unsigned too. */
export function isUnsigned(value: unknown): boolean {
  return value === undefined || (value as Partial<typeof UNSIGNED> | null)?.refused === UNSIGNED.refused;
}

export const UNSIGNED_MESSAGE = "Refused: this was not signed with the engine's key. Use the e3d-pilot command.";
