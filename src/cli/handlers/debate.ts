import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '../../app/context.ts';
import { type DebateOptions, isDryRun, previewDebate, startDebate } from '../../app/debate.ts';
import { cancelJob } from '../../app/jobs.ts';
import { rootMessage } from '../../core/errors.ts';
import { providerList } from '../../core/provider-spec.ts';
import { renderPreview, showDebate } from '../debate-view.ts';
import { report, say } from '../output.ts';
import { firstInput, inputKind, readInput } from '../stdin.ts';
import { type FollowOptions, follow, watch } from './follow.ts';
import type { Handler } from './handler.ts';

type Options = Omit<DebateOptions, 'providers'> & FollowOptions & { providers?: string; file?: string[] };

/** How long a parent program has to begin writing before the debate starts. A detached one cannot be started again. */
const PATIENCE_MS = { followed: 25, detached: 2000 };

const NOTHING_CAME = 'Nothing came on standard input, so nothing from it is attached.';

const isInput = (path: string | undefined): boolean => path === '-' || path === '/dev/stdin';

async function hold(context: Context, debate: DebateOptions, options: FollowOptions): Promise<void> {
  if (isDryRun(context)) return report(options, await previewDebate(context, debate), renderPreview);
  await follow(context, await startDebate(context, debate), options, { cancelOnInterrupt: true });
}

/** Holds the debate without the input that may yet come. If some does, it is cancelled, and this returns false. */
async function holdUnless(
  comes: Promise<boolean>,
  context: Context,
  debate: DebateOptions,
  options: FollowOptions,
): Promise<boolean> {
  const id = await startDebate(context, debate);
  let isVoid = false;
  void comes.then((hasCome) => {
    if (!hasCome) return;
    say('Standard input has come late, so the debate starts again with it. --file - waits for it from the start.');
    isVoid = true;
    cancelJob(context, id).catch((error) => say(`Job ${id} could not be cancelled: ${rootMessage(error)}`));
  });
  const outcome = await watch(context, id, { cancelOnInterrupt: true });
  if (outcome && isVoid) return false;
  if (outcome) showDebate(id, outcome, options);
  return true;
}

export const debate: Handler<Options> = async (context, { file = [], providers, questionFile, ...options }, [text]) => {
  const debate: DebateOptions = {
    ...options,
    ...(isInput(questionFile) ? {} : { question: text, questionFile }),
    files: file.filter((path) => !isInput(path)),
    providers: providers === undefined ? undefined : providerList(providers),
  };
  const kind = inputKind();
  const isNamed = isInput(questionFile) || file.some(isInput);
  if (kind === 'none' && !isNamed) return hold(context, debate, options);

  if (kind === 'parent' && !isNamed && (debate.question ?? debate.questionFile) !== undefined) {
    const comes = firstInput();
    const isFollowed = !options.detach && !isDryRun(context);
    const early = await Promise.race([comes, sleep(PATIENCE_MS[isFollowed ? 'followed' : 'detached'])]);
    if (early === false) return hold(context, debate, options);
    if (early === undefined) {
      if (!isFollowed) return hold(context, debate, options).then(() => say(NOTHING_CAME));
      if (await holdUnless(comes, context, debate, options)) return say(NOTHING_CAME);
    }
  }
  const piped = await readInput();
  await hold(context, { ...debate, piped }, options);
  if (piped.length === 0) say(NOTHING_CAME);
};
