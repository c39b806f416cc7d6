import { ideaContext, ideaLines, rebuildIdeas, summarizeIdeas, verifyLedger } from '../../app/ideas.ts';
import { markReverted, noteIdea, type Recorded, recordDefect, recordMetrics } from '../../app/notes.ts';
import { count, oneLine } from '../../core/text.ts';
import { renderContext, renderHandoff } from '../context-view.ts';
import { print, report, table } from '../output.ts';
import type { Handler } from './handler.ts';

export const list: Handler<{ status?: string; pendingOutcome?: boolean }> = async (context, options) => {
  if (options.json) return void process.stdout.write(`[${(await ideaLines(context, options)).join(',\n')}]\n`);
  const rows = (await summarizeIdeas(context, options)).map(({ idea_id, status, updated_at, title }) => [
    idea_id,
    status,
    updated_at.slice(0, 10),
    oneLine(title ?? '', 80),
  ]);
  if (rows.length > 0) print(table([['ID', 'STATUS', 'UPDATED', 'TITLE'], ...rows]));
  else if (options.status || options.pendingOutcome) print('No ideas match.');
  else print('No ideas. Add one with: e3d-pilot ideas propose "title" --summary "..."');
};

const recorded =
  (what: string) =>
  ({ idea_id }: Recorded): string =>
    `Recorded the ${what} on ${idea_id}.`;

export const note: Handler<{ decision?: boolean }> = async (context, options, [id = '', text = '']) =>
  report(
    options,
    await noteIdea(context, { ...options, id, text }),
    recorded(options.decision ? 'decision' : 'finding'),
  );

export const defect: Handler<{ foundBy: string }> = async (context, options, [id = '', text = '']) =>
  report(options, await recordDefect(context, { ...options, id, text }), recorded('defect'));

export const outcome: Handler = async (context, options, [id = '']) =>
  report(options, await recordMetrics(context, { ...options, id }), recorded('outcome'));

export const reverted: Handler<{ reason: string }> = async (context, options, [id = '']) =>
  report(options, await markReverted(context, { ...options, id }), recorded('revert'));

export const context: Handler = async (caller, options, [id = '']) =>
  report(options, await ideaContext(caller, { ...options, id }), renderContext);

export const handoff: Handler = async (context, options, [id = '']) => {
  const idea = await ideaContext(context, { ...options, id });
  report(options, { idea_id: idea.idea_id, handoff: renderHandoff(idea) }, ({ handoff }) => handoff);
};

export const rebuild: Handler = async (context, options) =>
  report(options, await rebuildIdeas(context, options), ({ ideas }) => `Rebuilt ${count(ideas, 'idea')}.`);

export const verify: Handler = async (context, options) => {
  const check = await verifyLedger(context, options);
  report(options, check, ({ ok, ideas, events, chained, problems }) => {
    const size = `${count(events, 'event')} of ${count(ideas, 'idea')}, ${chained} of them chained by hash`;
    const lines = problems.map(
      ({ line, message }) => `events.jsonl${line ? `:${line}` : ''}: ${oneLine(message, 600)}`,
    );
    return [...lines, ok ? `The ledger is sound: ${size}.` : `${count(problems.length, 'problem')} in ${size}.`].join(
      '\n',
    );
  });
  if (!check.ok) process.exitCode = 1;
};
