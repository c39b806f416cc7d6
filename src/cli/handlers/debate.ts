import { type DebateOptions, startDebate } from '../../app/debate.ts';
import { providerList } from '../../core/provider-spec.ts';
import { readPiped } from '../stdin.ts';
import { type FollowOptions, follow } from './follow.ts';
import type { Handler } from './handler.ts';

type Options = Omit<DebateOptions, 'providers'> & FollowOptions & { providers?: string; file?: string[] };

export const debate: Handler<Options> = async (
  context,
  { file = [], providers, questionFile, ...options },
  [question],
) => {
  const questionIsPiped = questionFile === '-';
  const piped = await readPiped(questionIsPiped || file.includes('-'));
  const id = await startDebate(context, {
    ...options,
    question: questionIsPiped ? undefined : question,
    questionFile: questionIsPiped ? undefined : questionFile,
    files: file.filter((path) => path !== '-'),
    piped: piped === 'silent' ? undefined : piped,
    providers: providers === undefined ? undefined : providerList(providers),
  });
  if (piped === 'silent')
    context.say('Nothing came on standard input, so nothing from it is attached. To wait for it, pass --file -.');
  await follow(context, id, options, { cancelOnInterrupt: true });
};
