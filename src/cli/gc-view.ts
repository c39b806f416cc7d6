import prettyBytes from 'pretty-bytes';
import type { GcReport } from '../app/gc.ts';
import { count, paragraphs } from '../core/text.ts';
import { table } from './output.ts';

const NAMES_SHOWN = 2;

function keptLines(kept: GcReport['kept']): string {
  const rows = [...new Set(kept.map(({ reason }) => reason))].map((reason) => {
    const all = kept.filter((one) => one.reason === reason);
    const names = [...new Set(all.map(({ name }) => name))];
    const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : '';
    const bytes = all.reduce((sum, one) => sum + one.bytes, 0);
    return [`  ${reason}`, prettyBytes(bytes), names.slice(0, NAMES_SHOWN).join(', ') + more];
  });
  return `Kept whatever the limits:\n${table(rows)}`;
}

export function renderGc({ home, dry_run, parts, kept, closed_workflows: closed }: GcReport): string {
  const amount = (items: number, bytes: number): string => (items > 0 ? `${prettyBytes(bytes)} (${items})` : '-');
  const rows = parts.map((one) => [
    one.part,
    amount(one.items, one.bytes),
    amount(one.removed_items, one.removed_bytes),
  ]);
  const sum = (field: 'bytes' | 'removed_bytes'): string =>
    prettyBytes(parts.reduce((all, one) => all + one[field], 0));
  const workflows = closed ? `, and ${dry_run ? 'close' : 'closed'} ${count(closed, 'workflow')} of settled ideas` : '';
  return paragraphs(
    table([['PART', 'HELD', dry_run ? 'CAN GO' : 'REMOVED'], ...rows]),
    kept.length > 0 && keptLines(kept),
    `${dry_run ? 'Would free' : 'Freed'} ${sum('removed_bytes')} of ${sum('bytes')} in ${home}${workflows}.`,
  ).trimEnd();
}
