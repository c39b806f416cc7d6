import { drawIdea, exportGraph, queryIdeas, traceIdea } from '../../app/provenance.ts';
import * as reviews from '../../app/reviews.ts';
import { stats as modelStats } from '../../app/stats.ts';
import { why as explain } from '../../app/why.ts';
import { count } from '../../core/text.ts';
import { print, report } from '../output.ts';
import { renderAgreement, renderStats } from '../stats-view.ts';
import { renderQuery, renderTrace } from '../trace-view.ts';
import { renderWhy } from '../why-view.ts';
import type { Handler } from './handler.ts';

export const why: Handler = async (context, options, [target = '']) =>
  report(options, await explain(context, { ...options, target }), renderWhy);

export const stats: Handler = async (context, options) =>
  report(options, await modelStats(context, options), renderStats);

export const trace: Handler<{ format?: string }> = async (context, { format, ...options }, [id = '']) => {
  if (format === undefined) report(options, await traceIdea(context, { ...options, id }), renderTrace);
  else print(await drawIdea(context, { ...options, id, format }));
};

export const query: Handler = async (context, options, [name = '']) => {
  const answer = await queryIdeas(context, { ...options, name });
  report(options, answer.rows, () => renderQuery(answer));
};

export const exportProvenance: Handler = async (context, options) =>
  report(
    options,
    await exportGraph(context, options),
    ({ path, manifest_path, nodes, edges }) =>
      `Wrote ${count(nodes, 'node')} and ${count(edges, 'edge')} to ${path}\nManifest: ${manifest_path}`,
  );

export const agreement: Handler = async (context, options) =>
  report(options, await reviews.agreement(context, options), renderAgreement);

export const backfill: Handler = async (context, options) =>
  report(options, await reviews.backfillObjections(context, options), (summary) =>
    [
      `${summary.dryRun ? 'Would write' : 'Wrote'} ${count(summary.records, 'record')} for ${count(summary.written, 'run')}.`,
      ...(summary.skippedExisting > 0
        ? [`Left as they are: ${count(summary.skippedExisting, 'run')} with records.`]
        : []),
      ...summary.unreadable.map((run) => `No turns were found in the log of ${run}.`),
    ].join('\n'),
  );

/** The command of its own prints one line of JSON, as the original's does. */
export const backfillSummary: Handler = async (context, options) =>
  print(JSON.stringify(await reviews.backfillObjections(context, options)));
