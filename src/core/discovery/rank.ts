import { candidateId, type Focus, type Slate, type Suggestion } from './types.ts';

const EFFORTS = [/^(?:x?s|low|small|trivial)\b/, /^(?:m|med|medium|moderate)\b/];

/** Why a person may not approve it, if anything is in the way. */
export function whyIneligible({ title, description, duplicate, obstacle }: Suggestion): string | undefined {
  const lacks = [!title && 'title', !description && 'description', duplicate === undefined && 'Duplicate line'];
  return lacks.some(Boolean) ? `it has no ${lacks.filter(Boolean).join(' and no ')}` : obstacle;
}

export const isEligible = (suggestion: Suggestion): boolean => !suggestion.duplicate && !whyIneligible(suggestion);

export function missingScores(suggestion: Suggestion, focus: Focus): string[] {
  const needed = ['attraction', 'retention', ...(focus === 'revenue' ? (['revenue'] as const) : [])] as const;
  return needed.filter((name) => typeof suggestion[name] !== 'number');
}

/** What is compared, the weightiest first. More is better, and a missing score counts as nothing. */
function meritsOf(suggestion: Suggestion, { focus, modelSelected }: Slate): number[] {
  const { attraction = 0, retention = 0, revenue, effort = '', ensemble = 0, number, duplicate } = suggestion;
  const [appeal, money] = [attraction + retention, typeof revenue === 'number' ? revenue : 0];
  return [
    Number(!duplicate),
    Number(isEligible(suggestion)),
    ensemble,
    ...(focus === 'revenue' ? [money, appeal] : [appeal, money]),
    ...EFFORTS.map((pattern) => Number(pattern.test(effort))),
    Number(number === modelSelected),
    -number,
  ];
}

export function ranked(slate: Slate): Suggestion[] {
  return slate.suggestions
    .map((suggestion) => ({ suggestion, merits: meritsOf(suggestion, slate) }))
    .sort((one, other) => other.merits.map((merit, at) => merit - (one.merits[at] ?? 0)).find(Boolean) ?? 0)
    .map(({ suggestion }) => suggestion);
}

/** Ranks the slate and selects its best, unless the models found nothing worth doing. */
export function withSelection(slate: Slate): Slate {
  const suggestions = ranked(slate);
  const best = suggestions.find(isEligible);
  if (slate.modelSelected === null) return { ...slate, suggestions, selected: null };
  if (!best) return { ...slate, suggestions, selected: null, reason: 'Every candidate is a duplicate or incomplete.' };
  const byFocus = slate.focus === 'revenue' ? 'revenue' : 'attraction and retention';
  const reason = `It ranks first by ${best.ensemble === undefined ? byFocus : "the ensemble's average"}.`;
  return { ...slate, suggestions, selected: best.number, reason };
}

/** One slate from a panel's, numbered in the order of its members. The first member with a pick speaks for the models. */
export function mergeSlates(slates: Slate[], focus: Focus, firstNumber: number): Slate {
  const suggestions: Suggestion[] = [];
  let modelSelected: number | null = null;
  for (const slate of slates) {
    for (const suggestion of slate.suggestions) {
      const number = firstNumber + suggestions.length;
      suggestions.push({ ...suggestion, number });
      if (suggestion.number === slate.selected) modelSelected ??= number;
    }
  }
  return { suggestions, selected: modelSelected, modelSelected, focus, reason: slates[0]?.reason };
}

/**
 * Marks the exact repeats of what `known` names by digest, and of each other. Of two on the slate the better one stays.
 * Those that `isRecorded` are ideas already, and so repeat nothing.
 */
export function markRepeats(
  slate: Slate,
  digestOf: (suggestion: Suggestion) => string,
  known: ReadonlyMap<string, string>,
  isRecorded: (suggestion: Suggestion) => boolean,
): Slate {
  const seen = new Map<string, string>();
  const suggestions = ranked(slate).map((suggestion) => {
    if (suggestion.duplicate) return suggestion;
    const digest = digestOf(suggestion);
    const original = isRecorded(suggestion) ? undefined : (known.get(digest) ?? seen.get(digest));
    if (original) return { ...suggestion, duplicate: true, rationale: `An exact repeat of ${original}.` };
    seen.set(digest, candidateId(suggestion.number));
    return suggestion;
  });
  return { ...slate, suggestions };
}
