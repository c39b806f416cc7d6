import { listIdeas } from '../../app/ideas.ts';
import { oneLine } from '../../core/text.ts';
import { report, table } from '../output.ts';
import type { Handler } from './handler.ts';

export const list: Handler = async (context, options) => {
  report(options, await listIdeas(context, options), (ideas) => {
    if (ideas.length === 0) return 'No ideas. Add one with: e3d-pilot ideas propose "title" --summary "..."';
    const rows = ideas.map(({ idea_id, status, updated_at, title }) => [
      idea_id,
      status,
      updated_at.slice(0, 10),
      oneLine(title ?? '', 80),
    ]);
    return table([['ID', 'STATUS', 'UPDATED', 'TITLE'], ...rows]);
  });
};
