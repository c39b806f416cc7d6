/** A repeatable shuffle, so that a retried call gets the very same prompt. */
export function shuffled<Item>(items: readonly Item[], seed: string): Item[] {
  let state = 2166136261;
  const next = (input: number): number => {
    state = Math.imul(state ^ input, 16777619);
    state ^= state >>> 15;
    return state >>> 0;
  };
  for (const character of seed) next(character.charCodeAt(0));
  return items
    .map((item, index) => ({ item, rank: next(index) }))
    .sort((one, other) => one.rank - other.rank)
    .map(({ item }) => item);
}

/** Models defer to names they know and favour their own, so they argue under labels that give nothing away. */
export function assignLabels(seats: string[], seed: string): Record<string, string> {
  return Object.fromEntries(
    shuffled(seats, seed).map((seat, index) => [seat, `Debater-${String.fromCharCode(65 + index)}`]),
  );
}

export function restoreNames(text: string, labels: Record<string, string>): string {
  const names = new Map(Object.entries(labels).map(([seat, label]) => [label.at(-1), seat]));
  return text.replace(/\b[Dd]ebater[- ]([A-Z])\b/g, (label, letter) => names.get(letter) ?? label);
}
