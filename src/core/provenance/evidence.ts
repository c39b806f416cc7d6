/** An `evidence_ref` as one string. Ours are strings, but the ledger's format allows any JSON. */
export const referenceText = (reference: unknown): string =>
  typeof reference === 'string' ? reference : JSON.stringify(reference);
