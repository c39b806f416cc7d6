import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ideate } from '../src/core/asks/discovery.ts';
import { mergeSlates, withSelection } from '../src/core/discovery/rank.ts';
import { parseSlate, renderSlate } from '../src/core/discovery/slate.ts';
import { candidate, slate } from './support/discovery.ts';

const PLAIN = slate('candidate-2', candidate(1, 'Export', [4, 2, 3]), candidate(2, 'Share', [5, 5]));

test.each([
  ['CRLF', PLAIN.replaceAll('\n', '\r\n')],
  ['bold labels in a list', PLAIN.replace(/^([A-Z][^:\n]*):/gm, '- **$1:**')],
  ['bold headings', PLAIN.replace(/^### (.*)$/gm, '**$1**')],
  ['a fence around all of it', `Here you are.\n\`\`\`markdown\n${PLAIN}\n\`\`\``],
  ['rules between blocks', PLAIN.replaceAll('\n\n', '\n\n---\n\n')],
  ['scores with remarks', PLAIN.replace(/(\(1-5\): \d)/g, '$1/5 (I think)')],
  ['its selection at the top', `selected: candidate-2\nreason: my view\n${PLAIN.split('---IDEATE')[0]}`],
  ['no-break spaces', PLAIN.replaceAll(' ', '\u00a0')],
  ['no scales', PLAIN.replace(/ \(1-5[^)]*\)/g, '')],
  ['another slate quoted first', `${slate('none', ...[1, 2, 3].map((n) => candidate(n, 'Old')))}\n\n${PLAIN}`],
])('a reply with %s reads the same', (_, text) => {
  expect(parseSlate(text)).toEqual(parseSlate(PLAIN));
  expect(parseSlate(text)).toMatchObject({
    selected: 2,
    suggestions: [
      { title: 'Export', attraction: 4, retention: 2, revenue: 3, duplicate: false, description: 'Build Export.' },
      { title: 'Share', revenue: 'n/a', effort: 'low' },
    ],
  });
});

test('a number that is used twice loses no candidate', () => {
  const { suggestions } = parseSlate(slate(1, candidate(1, 'A'), candidate(2, 'B'), candidate(2, 'C')));
  expect(suggestions.map(({ number, title }) => number + title)).toEqual(['1A', '2B', '3C']);
});

test('candidates.md reads back as it was written, whatever a description holds', () => {
  const line = fc.constantFrom(
    ...['text', '', '```', '---', 'Effort: high', 'Duplicate: yes', 'selected: none', 'focus: revenue', '# comment'],
    ...['Proposed by: someone', 'Proposing model: other', 'Ensemble score: 100'],
  );
  fc.assert(
    fc.property(fc.array(line), (lines) => {
      const Description = ['First.', ...lines, 'Last.'].join('\n');
      const reply = parseSlate(slate(1, candidate(1, 'One', [2, 2], { Description }), candidate(2, 'Two')));
      const written = withSelection(mergeSlates([reply], 'default', 1));
      expect(written.selected).toBe(2);
      expect(written.suggestions[1].description).toBe(Description);
      expect(parseSlate(renderSlate(written))).toEqual(written);
    }),
  );
});

test('revenue only breaks ties, unless it is the focus', () => {
  const reply = parseSlate(
    slate(
      'candidate-1',
      candidate(1, 'rich', [3, 3, 5]),
      candidate(2, 'loved', [4, 3]),
      candidate(3, 'loved and paid', [3, 4, 1], { Effort: 'high' }),
      candidate(4, 'the same, easier', [3, 4, 1]),
      candidate(5, 'taken', [5, 5, 5], { Duplicate: 'Yes, see #4' }),
      candidate(6, 'unchecked', [5, 5, 5], { Duplicate: null }),
      candidate(7, 'off the scale', [9, 1]),
    ),
  );
  const order = (focus) => withSelection(mergeSlates([reply], focus, 1)).suggestions.map(({ number }) => number);
  expect(order('default')).toEqual([4, 3, 2, 1, 7, 6, 5]);
  expect(order('revenue')).toEqual([1, 4, 3, 2, 7, 6, 5]);
});

test.each([
  ['default', candidate(1, 'Cut off'), /IDEATE-STATUS/],
  ['default', slate('candidate-2', candidate(1, 'One')), /selects candidate-2/],
  ['default', slate(1, candidate(1, 'One', ['high', 3])), /number from 1 to 5 for attraction/],
  ['revenue', slate(1, candidate(1, 'One')), /number from 1 to 5 for revenue/],
  ['default', slate(1, ...Array.from({ length: 21 }, (_, n) => candidate(n + 1, 'Many'))), /more than 20/],
])('a reply that cannot be ranked is asked for again: %#', (focus, reply, problem) => {
  expect(() => ideate.parse(reply, {}, { readJson: () => ({ focus }) })).toThrow(problem);
});
