import { say } from './script.ts';

/** One block of an ideator's reply. A field that is null is left out. */
export function candidate(number, title, [attraction, retention, revenue = 'n/a'] = [3, 3], fields = {}) {
  const all = {
    Duplicate: 'no',
    'Dedup rationale': 'nothing like it',
    Category: 'workflow',
    Analogy: 'streaks',
    'Attraction (1-5)': attraction,
    'Retention (1-5)': retention,
    Effort: 'low',
    'Revenue (1-5|n/a)': revenue,
    Description: `Build ${title}.`,
    ...fields,
  };
  const lines = Object.entries(all).flatMap(([name, value]) => (value === null ? [] : [`${name}: ${value}`]));
  return [`### Candidate ${number}: ${title}`, ...lines].join('\n');
}

export const slate = (selected, ...candidates) =>
  [...candidates, `---IDEATE-STATUS---\nselected: ${selected}\nreason: my view`].join('\n\n');

export const ideation = (...parts) => say(slate(...parts));

export const research = (name) => say(`### Analogous Patterns\nGames have streaks, says ${name}.`);
