import pLimit from 'p-limit';
import { createContext } from '../src/app/context.ts';
import { startDebate } from '../src/app/debate.ts';
import { attachJob } from '../src/app/jobs.ts';
import { candidate, ideation, research } from '../tests/support/discovery.ts';
import { byStage, DEFAULT_STAGES, draft, phase, position, say } from '../tests/support/script.ts';
import type { Rig } from './measure.ts';
import { largeLedger } from './records.ts';

/** What a team has after some months, at a scale of 1. */
const USUAL = { files: 2000, ideas: 100, debates: 100, questionWords: 300, replyWords: 300, changedLines: 200 };

const WORDS = 'the store keeps each record until a reader asks for it and then writes an index entry'.split(' ');

const prose = (words: number, seed = 0): string =>
  Array.from(
    { length: words },
    (_, at) => `${WORDS[(at * at + seed) % WORDS.length]}${at % 12 === 11 ? '.\n' : ' '}`,
  ).join('');

function seatModels(rig: Rig, scale: number, seconds: number): void {
  const task = {
    id: 'one',
    title: 'One',
    description: 'Do it',
    dependencies: [],
    filesToTouch: ['app.txt'],
    verificationCommand: 'true',
  };
  const stages = {
    ...DEFAULT_STAGES,
    debate: position('Use SQLite.', 'revise'),
    discover: research('a model'),
    // A title of its own, so that it repeats no earlier idea.
    ideate: `${ideation('candidate-1', candidate(1, 'TITLE')).replace('\n', ' | sed "s/TITLE/$(date +%N)/"\n')}`,
    draft: draft(phase(1, 'app.txt')),
    execute: `seq -f "line %g of $$" ${USUAL.changedLines * scale} >>app.txt`,
    scout: ':',
    plan: say(`\`\`\`json\n${JSON.stringify({ tasks: [task] })}\n\`\`\``),
  };
  const script = [`sleep ${seconds}`, say(prose(USUAL.replyWords * scale)), byStage(stages)];
  for (const provider of 'abc') rig.provider(provider, script.join('\n'));
}

/** A repository and a home folder that have been in use, and models that take one second. */
export async function workplace(rig: Rig, scale: number): Promise<{ repo: string; question: string }> {
  const all = ['a', 'b', 'c'];
  const providers = { discover: all, ideate: all, draft: 'a', negotiate: all, review: ['b', 'c'] };
  const sources = Array.from({ length: USUAL.files * scale }, (_, at) => [
    `src/${at % 200}/${at}.txt`,
    `${at}\n${prose(400, at)}`,
  ]);
  const config = JSON.stringify({ providers, verify: ['true'], max_diff_lines: 10_000 });
  const files = { ...Object.fromEntries(sources), '.e3d-pilot/config.json': config };
  const { repo } = await largeLedger(rig, { ideas: USUAL.ideas * scale, files });
  await rig.pilot(['ideas', 'rebuild'], repo);

  seatModels(rig, scale, 0);
  const context = createContext(rig.env, rig.dir, () => {});
  await pLimit(20).map(Array(USUAL.debates * scale).keys(), async (number) =>
    attachJob(
      context,
      await startDebate(context, { question: `Is ${number} enough?`, providers: ['a', 'b'], rounds: 1 }),
    ),
  );
  seatModels(rig, scale, 1);
  return { repo, question: prose(USUAL.questionWords * scale) };
}
