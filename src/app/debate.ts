import { accessSync, constants, existsSync, mkdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import { assignLabels } from '../core/debate/labels.ts';
import { DEBATE_REQUEST, type DebatePlan, type DebateRequest, PROMPT_VERSIONS } from '../core/debate/types.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { JOB_INPUT } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { callSettings } from '../core/settings.ts';
import { count, oneLine, unixLines } from '../core/text.ts';
import { validate } from '../core/validate.ts';
import { acceptJob } from '../jobs/registry.ts';
import type { Voice } from '../providers/registry.ts';
import { capsOf } from '../spend/caps.ts';
import { type Cost, estimateOf } from '../spend/estimate.ts';
import { today } from '../spend/governor.ts';
import { randomHex } from '../system/digest.ts';
import { decodeUserText, isInside, readUserText } from '../system/files.ts';
import type { Context } from './context.ts';
import { withOtherHosts } from './hosts.ts';
import { checkCanStart, newJob, redact } from './new-job.ts';
import { findIdea, repositoryFor } from './repository.ts';
import { seatsOf, synthesizersOf } from './seats.ts';

export type { DebateOutcome } from '../debates/close.ts';

const whole = (most: number) => {
  const message = `expected a whole number from 1 to ${most}`;
  return z.coerce.number(message).int(message).min(1, message).max(most, message);
};

const optionsSchema = z.object({
  question: z.string().optional(),
  questionFile: z.string().optional(),
  files: z.array(z.string()).default([]),
  /** Bytes piped to the command: the question if there is no other, else an attachment. */
  piped: z.custom<Uint8Array>().optional(),
  providers: z.array(z.string()).optional(),
  synthesizer: z.string().optional(),
  rounds: whole(LIMITS.rounds).default(2),
  maxWords: whole(10_000).default(200),
  prompts: z.enum(PROMPT_VERSIONS).default('v2'),
  webSearch: z.enum(['on', 'off']).optional(),
  outDir: z.string().optional(),
  repo: z.string().optional(),
  idea: z.string().optional(),
});
export type DebateOptions = z.input<typeof optionsSchema>;
type Options = z.output<typeof optionsSchema>;

type Material = Pick<DebateRequest, 'question' | 'attachments'>;

function materialOf(context: Context, { question: given, questionFile, files, piped }: Options): Material {
  const read = (path: string): string => readUserText(resolve(context.cwd, path));
  const input = piped ? decodeUserText(piped, 'The piped input') : '';
  const asked = questionFile ? read(questionFile) : given;
  const question = unixLines(asked ?? input).trim();
  if (!question) throw new UserError('There is no question. Give it as an argument, or with --question-file.');
  const attachments = files.map((path) => ({ name: oneLine(basename(path)), text: read(path) }));
  if (asked !== undefined && input.trim()) attachments.push({ name: 'standard input', text: input });
  if (attachments.reduce((sum, { text }) => sum + text.length, question.length) > LIMITS.questionChars) {
    throw new UserError(`The question and its attachments are over ${LIMITS.questionChars} characters. Send less.`);
  }
  return {
    question: redact(context, question),
    attachments: attachments.map(({ name, text }) => ({ name, text: redact(context, text) })),
  };
}

/** The real path of a folder that may not exist yet. */
function realFolder(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realFolder(dirname(path)), basename(path));
}

async function destinationOf(
  context: Context,
  options: Options,
): Promise<{ outDir?: string; link?: DebateRequest['link'] }> {
  const outDir = options.outDir ? realFolder(resolve(context.cwd, options.outDir)) : undefined;
  let link: DebateRequest['link'];
  if (options.repo !== undefined || options.idea !== undefined) {
    if (!options.idea) throw new UserError('--repo needs --idea, the idea on which to record the verdict.');
    const { root } = await repositoryFor(context, options);
    link = { repo: root, ideaId: (await findIdea(context, root, options.idea)).idea.idea_id };
    if (!outDir || !isInside(root, outDir)) {
      throw new UserError(
        `--idea needs an --out-dir inside ${root}, such as docs/debates/<name>, so that the transcript can be committed.`,
      );
    }
  }
  try {
    if (outDir) accessSync(mkdirSync(outDir, { recursive: true }) ?? outDir, constants.W_OK);
  } catch (error) {
    throw new UserError(`Cannot write to ${outDir} (${rootMessage(error)}). Choose another --out-dir.`);
  }
  return { outDir, link };
}

/** What a server adds to a debate that it starts for a caller. */
export interface Terms extends Pick<DebatePlan, 'place' | 'timeLimit'> {
  /** Given when the debate's id is known before it starts. The job is then listed without its question. */
  id?: string;
  /** The job whose workflow is to run it. */
  runsIn?: string;
  request: Pick<DebateRequest, 'mode' | 'selection' | 'selectionNote' | 'answerBytes'>;
  /** Called as soon as the job is owed, before its workflow starts. */
  onAccepted(job: string): void;
}

function firstRoundCosts({ profile }: Context, voices: Voice[], { question, attachments }: Material): Promise<Cost[]> {
  const prompt = [question, ...attachments.map(({ text }) => text)].join('');
  return Promise.all(voices.map((voice) => estimateOf(voice, 'text', prompt, profile)));
}

/** Throws if the debate could not start. It changes nothing. */
export async function planDebate(caller: Context, given: DebateOptions, terms?: Terms) {
  const options = validate(optionsSchema, given, 'An option');
  const context = await withOtherHosts(caller);
  const material = materialOf(context, options);
  const { voices, ...selection } = await seatsOf(context, options.providers);
  const seats = voices.map(({ spec }) => spec);
  // What is attached is private more often than not, and a search would pass pieces of it to a search engine.
  const webSearch = options.webSearch
    ? options.webSearch === 'on'
    : material.attachments.length === 0 && !options.piped?.length;
  const plan: DebatePlan = {
    seats,
    rounds: options.rounds,
    synthesizers: synthesizersOf(context, seats, options.synthesizer),
    searching: voices.filter(({ provider }) => webSearch && provider.searches).map(({ spec }) => spec),
    place: terms?.place,
    timeLimit: terms?.timeLimit,
  };
  // The price table is slow to load, so it is left alone when there is no cap.
  const priced = capsOf(context.env).length > 0 ? voices : [];
  const firstRound = await firstRoundCosts(context, priced, material);
  const least = [...firstRound, ...(plan.rounds > 1 ? firstRound : []), ...firstRound.slice(0, 1)];
  checkCanStart(context, least.length, least);
  return { context, options, material, voices, selection, webSearch, plan };
}

export const isDryRun = ({ env }: Context): boolean => callSettings.dryRun.read(env);

/** What the debate would do. It passes the same checks, and starts nothing. */
export async function previewDebate(caller: Context, given: DebateOptions) {
  const env = { ...caller.env, [callSettings.dryRun.name]: undefined };
  const { context, material, voices, plan } = await planDebate({ ...caller, env }, given);
  const costs = await firstRoundCosts(context, voices, material);
  return {
    dry_run: true,
    seats: voices.map(({ spec, provider, model = null }, index) => ({
      provider: spec,
      kind: provider.kind,
      model,
      searches: plan.searching.includes(spec),
      first_call_usd: costs[index]?.usd ?? null,
    })),
    synthesizer: plan.synthesizers[0],
    most_calls: voices.length * plan.rounds + 1,
  };
}

export type DebatePreview = Awaited<ReturnType<typeof previewDebate>>;

/** Checks everything, starts the debate, and returns its job's id. */
export async function startDebate(caller: Context, given: DebateOptions, terms?: Terms): Promise<string> {
  const { context, options, material, selection, webSearch, plan } = await planDebate(caller, given, terms);
  const { seats } = plan;
  const { outDir, link } = await destinationOf(context, options);
  if (selection.selection === 'auto') context.say(selection.selectionNote);

  const session = await context.session();
  const summary = `${seats.join(', ')}: up to ${count(plan.rounds, 'round')}`;
  const job = newJob(context, {
    id: terms?.id ?? `debate-${randomHex(12)}`,
    kind: 'debate',
    label: terms?.id ? summary : oneLine(material.question, 100),
    summary,
    repo: link?.repo,
    idea_id: link?.ideaId,
    runs_in: terms?.runsIn,
  });
  job.writeJson(DEBATE_REQUEST, {
    ...plan,
    ...material,
    ...selection,
    maxWords: options.maxWords,
    promptVersion: options.prompts,
    mode: plan.rounds === 1 ? 'quick' : 'thorough',
    date: today(),
    labels: assignLabels(seats, job.id),
    webSearch,
    outDir: outDir ?? job.path(),
    link,
    principal: context.profile.caller?.principal,
    ...terms?.request,
  } satisfies DebateRequest);
  job.writeJson(JOB_INPUT, { job: job.id, ...plan });
  acceptJob(job);
  terms?.onAccepted(job.id);
  if (!terms?.runsIn) await session.startJob(job);
  return job.id;
}
