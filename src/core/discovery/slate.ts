import { LIMITS } from '../limits.ts';
import { fieldOf, fieldText, isMarkerLine, lastField, linesOf, wordOf } from '../replies.ts';
import { oneLine, paragraphs, plain, unixLines } from '../text.ts';
import { candidateId, FOCUSES, type Slate, type Suggestion } from './types.ts';

const HEADING = /^\s{0,8}(?:#{1,6}\s{0,4}[*_]{0,2}|\*\*)Candidate[ -]#?(\d{1,4})[*_]{0,2}\s{0,4}(?:[:.)–—-](.*))?$/i;
const isStatusLine = isMarkerLine('IDEATE-STATUS');
const SECTION = /^## /;
const RULE = /\n\s{0,8}-{3,}$/;

/** Each field's label, which may be followed by its scale, as in `Revenue (1-5|n/a)`. */
const LABELS = {
  repos: 'Repos',
  duplicate: 'Duplicate',
  rationale: 'Dedup rationale',
  category: 'Category',
  analogy: 'Analogy',
  attraction: 'Attraction',
  retention: 'Retention',
  effort: 'Effort',
  revenue: 'Revenue',
  ensemble: 'Ensemble score',
  provider: 'Proposed by',
  model: 'Proposing model',
  description: 'Description',
} as const;
type Field = keyof typeof LABELS;

/** We add these above the description, so below it they are a model's own words. */
const OURS: string[] = ['ensemble', 'provider', 'model'];

const SCALES: Partial<Record<Field, string>> = { attraction: ' (1-5)', retention: ' (1-5)', revenue: ' (1-5|n/a)' };

/** The first line with a label is that field, and it runs on to the next one. A label that comes again is only text. */
function fieldsIn(lines: string[]): Partial<Record<Field, string>> {
  const isProse = (at: number): boolean => lastField(lines, LABELS.description, at) >= 0;
  const found = Object.entries(LABELS)
    .map(([field, label]) => {
      const name = `${label}(?: ?\\([^)]{0,20}\\))?`;
      return { field, name, start: lines.findIndex((line) => fieldOf(line, name) !== undefined) };
    })
    .filter(({ field, start }) => start >= 0 && !(OURS.includes(field) && isProse(start)))
    .sort((one, other) => one.start - other.start);
  return Object.fromEntries(
    found.map(({ field, name, start }, index) => [
      field,
      fieldText(lines, name, start, found[index + 1]?.start)
        .replace(RULE, '')
        .trim(),
    ]),
  );
}

function numberIn(text: string | undefined, least: number, most: number): number | undefined {
  const value = Number(/^[\s*_`]{0,8}(\d+(?:\.\d+)?)/.exec(text ?? '')?.[1]);
  return value >= least && value <= most ? value : undefined;
}

function suggestionOf([heading = '', ...lines]: string[]): Suggestion {
  const [, number, title = ''] = HEADING.exec(heading) ?? [];
  const end = lines.findIndex((line) => SECTION.test(line));
  const fields = fieldsIn(lines.slice(0, end < 0 ? undefined : end));
  const line = (field: Field, limit = 200): string | undefined => oneLine(fields[field] ?? '', limit) || undefined;
  const duplicate = /^(yes|true|no|false)\b/.exec(wordOf(fields.duplicate))?.[1];
  return {
    number: Number(number),
    title: oneLine(title, LIMITS.titleChars).replace(/^[*_\s]+|\*+$/g, ''),
    description: fields.description?.slice(0, LIMITS.summaryChars) ?? '',
    duplicate: duplicate === undefined ? undefined : ['yes', 'true'].includes(duplicate),
    rationale: line('rationale', 2000),
    category: wordOf(line('category', 60)) || undefined,
    analogy: line('analogy', 2000),
    attraction: numberIn(fields.attraction, 1, 5),
    retention: numberIn(fields.retention, 1, 5),
    revenue: /^n\/?a\b/.test(wordOf(fields.revenue)) ? 'n/a' : numberIn(fields.revenue, 1, 5),
    effort: wordOf(line('effort', 100)) || undefined,
    ensemble: numberIn(fields.ensemble, 0, 100),
    provider: line('provider'),
    model: line('model'),
    repos: oneLine(fields.repos?.replace(/\n+/g, ', ') ?? '', 4000) || undefined,
  };
}

/** Numbering that starts again at 1 means that what came before was quoted, from the instructions or an earlier run. */
function suggestionsIn(lines: string[]): Suggestion[] {
  const starts = lines.flatMap((line, index) => (HEADING.test(line) ? [index] : []));
  let found = new Map<number, Suggestion>();
  for (const [index, start] of starts.entries()) {
    const block = lines.slice(start, starts[index + 1]);
    const end = block.findIndex(isStatusLine);
    const suggestion = suggestionOf(block.slice(0, end < 0 ? undefined : end));
    const isMention = suggestion.duplicate === undefined && !suggestion.description;
    if (found.has(suggestion.number) && isMention) continue;
    if (found.has(1) && suggestion.number === 1) found = new Map();
    if (found.has(suggestion.number)) suggestion.number = Math.max(...found.keys()) + 1;
    found.set(suggestion.number, suggestion);
  }
  return [...found.values()];
}

function pickIn(text: string | undefined): number | null | undefined {
  const [, none, number] = /^(?:(none)|(?:candidate[ -]?)?#?(\d{1,4}))\b/.exec(wordOf(text)) ?? [];
  return none ? null : number === undefined ? undefined : Number(number);
}

const cleanLines = (text: string): string[] => linesOf(plain(unixLines(text)).replace(/\p{Zs}/gu, ' '));

/** Far cheaper than reading them, so that a text with too many is refused at once. Quoted ones count too. */
export const countCandidates = (text: string): number => cleanLines(text).filter((line) => HEADING.test(line)).length;

/** Reads a model's reply, or a `candidates.md`, whose front matter overrules any status block that it quotes. */
export function parseSlate(text: string): Slate {
  const lines = cleanLines(text);
  const first = lines.findIndex((line) => HEADING.test(line));
  const status = lines.findLastIndex(isStatusLine);
  const [top, block] = [lines.slice(0, first < 0 ? undefined : first), status < 0 ? [] : lines.slice(status)];
  const facts = lines.find((line) => line.trim())?.trim() === '---' ? [...top, ...block] : [...block, ...top];
  const fact = (name: string): string | undefined => facts.map((line) => fieldOf(line, name)).find(Boolean);
  return {
    suggestions: suggestionsIn(lines),
    selected: pickIn(fact('selected')),
    modelSelected: pickIn(fact('model_selected')),
    focus: FOCUSES.find((focus) => focus === fact('focus')),
    reason: oneLine(fact('reason') ?? '', 1000) || undefined,
  };
}

export function renderSuggestion(suggestion: Suggestion): string {
  const { number, title, duplicate } = suggestion;
  const values = { ...suggestion, duplicate: duplicate === undefined ? undefined : duplicate ? 'yes' : 'no' };
  const lines = (Object.keys(LABELS) as Field[]).flatMap((field) =>
    values[field] === undefined ? [] : [`${LABELS[field]}${SCALES[field] ?? ''}: ${values[field]}`],
  );
  return [`### Candidate ${number}: ${title}`, ...lines].join('\n');
}

const pickName = (pick?: number | null): string => (typeof pick === 'number' ? candidateId(pick) : 'none');

/** `parseSlate` reads this back as it was. */
export function renderSlate({ suggestions, selected, modelSelected, focus, reason }: Slate): string {
  const front = [
    `selected: ${pickName(selected)}`,
    `model_selected: ${pickName(modelSelected)}`,
    `focus: ${focus}`,
    `reason: ${reason ?? ''}`,
  ];
  return paragraphs(`---\n${front.join('\n')}\n---`, '# Candidates', ...suggestions.map(renderSuggestion));
}
