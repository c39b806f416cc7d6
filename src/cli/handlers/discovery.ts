import { ingestIdea, proposeIdea } from '../../app/propose.ts';
import { report, say } from '../output.ts';
import type { Handler } from './handler.ts';

export const propose: Handler = async (context, options, [title = '']) => {
  const { idea } = await proposeIdea(context, { ...options, title });
  report(options, idea, ({ idea_id }) => idea_id);
  if (!options.json) say(`Proposed. To build it: e3d-pilot ideas approve ${idea.idea_id} --implement`);
};

export const ingest: Handler<Parameters<typeof ingestIdea>[1]> = async (context, options) => {
  const { idea, created } = await ingestIdea(context, options);
  if (!created) say('This run and candidate were recorded before, so the file was not used.');
  report(options, idea, ({ idea_id }) => idea_id);
};
