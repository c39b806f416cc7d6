import type { Agreement } from '../core/provenance/agreement.ts';
import { ENOUGH_CASES, type ModelStats, type Rate, type Stats } from '../core/provenance/stats.ts';
import { count, oneLine, paragraphs } from '../core/text.ts';
import { cost, table } from './output.ts';
import { node, section, spentText, tree, voice } from './tree.ts';

const TOO_FEW = `* too few to tell (under ${ENOUGH_CASES} cases)`;
const DISAGREEMENTS_SHOWN = 10;

function rate({ count: part, of }: Pick<Rate, 'count' | 'of'>): string {
  if (of === 0) return '-';
  return `${part}/${of} ${of < ENOUGH_CASES ? '*' : `(${Math.round((100 * part) / of)}%)`}`;
}

const withNote = (text: string): string => (/\d \*/.test(text) ? `${text}\n${TOO_FEW}` : text.trimEnd());

export function renderStats({ runs, usage, models, debates }: Stats): string {
  if (models.length === 0) return 'No model calls are recorded yet. Run a debate or implement an idea first.';
  const name = (model: ModelStats): string => oneLine(voice(model), 60);
  const use = models.map((model) => [
    name(model),
    String(model.usage.calls),
    rate(model.failed_attempts),
    model.usage.calls > 0 ? cost(model.usage) : '-',
    ...[model.seconds?.median, model.seconds?.p90].map((time) => (time === undefined ? '-' : `${time.toFixed(1)} s`)),
  ]);
  const work = models.map((model) => [
    name(model),
    ...[model.tasks_passed_first, model.objections_changed_spec, model.reviews_blocked, model.defects_missed].map(rate),
    ...[model.debates_moved, model.debates_reworded].map(rate),
  ]);
  return withNote(
    paragraphs(
      `${count(runs, 'run')}: ${spentText(usage)}`,
      table([['MODEL', 'CALLS', 'FAILED', 'COST', 'MEDIAN', '90TH PCT'], ...use]),
      table([
        ['', 'TASKS PASSED', 'OBJECTIONS THAT', 'REVIEWS', 'DEFECTS', 'MOVED IN', 'REWORDED'],
        ['MODEL', 'FIRST TIME', 'CHANGED THE SPEC', 'BLOCKED', 'MISSED', 'A DEBATE', 'ITS ANSWER'],
        ...work,
      ]),
      debates.any_seat_moved.of > 0 &&
        `Debates that overturned a seat's first answer: ${rate(debates.any_seat_moved)}\nDebates that overturned most seats' first answers: ${rate(debates.most_seats_moved)}`,
    ),
  );
}

export function renderAgreement({
  by_provider,
  by_provider_pair,
  disagreements,
  skipped_malformed_files,
}: Agreement): string {
  const providers = Object.entries(by_provider).map(([name, { approved, negotiate_rounds }]) => [
    oneLine(name),
    rate({ count: approved, of: negotiate_rounds }),
  ]);
  const pairs = Object.entries(by_provider_pair).map(([name, { agree, disagree }]) => [
    oneLine(name.replace('|', ' and ')),
    rate({ count: agree, of: agree + disagree }),
  ]);
  const latest = disagreements
    .slice(-DISAGREEMENTS_SHOWN)
    .map(({ run_id, kind, round, providers: sides }) =>
      node(
        `${run_id}, ${kind} round ${round}`,
        ...sides.map(({ provider, status, reason }) => `${provider} (${status}): ${oneLine(reason, 200)}`),
      ),
    );
  const heading = latest.length < disagreements.length ? `The last ${latest.length} disagreements` : 'Disagreements';
  return withNote(
    paragraphs(
      providers.length + pairs.length === 0 && 'No negotiations or reviews are recorded yet.',
      providers.length > 0 && table([['PROVIDER', 'APPROVED A SPEC'], ...providers]),
      pairs.length > 0 && table([['PAIR', 'AGREED'], ...pairs]),
      tree(section(heading, latest)),
      skipped_malformed_files > 0 && `Left out: ${count(skipped_malformed_files, 'file')} with no readable verdict.`,
    ),
  );
}
