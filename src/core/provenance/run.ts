import * as z from 'zod';
import { parseReview } from '../asks/execute.ts';
import { parseProviderSpec } from '../provider-spec.ts';
import { FENCE, linesOf, Unreadable } from '../replies.ts';
import { oneLine } from '../text.ts';
import { type Entry, ofType, type Spent, spentIn } from './history.ts';
import { order } from './order.ts';

export const RUN_FILES = {
  spec: 'spec-final.md',
  objections: 'negotiation-objections.jsonl',
  reviews: 'review-comment.md',
  manifest: 'e3d-code-state/manifest.tsv',
  oldManifest: 'csr-manifest-rows.tsv',
} as const;

export type RunTexts = Partial<Record<keyof typeof RUN_FILES, string>>;

const words = z.string().catch('');
const turnSchema = z.object({
  run_id: z.string(),
  invocation: z.union([z.string(), z.number()]).nullish(),
  round: z.number(),
  provider: z.string(),
  status: z.enum(['approved', 'revise']),
  reason: words,
  changed: z.boolean().catch(false),
  recorded_at: words,
  objections: z.array(z.object({ severity: words, what_goes_wrong: words, where: words, fix: words })).catch([]),
});

/** A negotiator's turn. */
export type NegotiationTurn = z.output<typeof turnSchema>;

export interface Review {
  round: number;
  provider: string;
  status: string;
  reason: string;
}

export interface RunTask {
  run_id: string;
  task: string;
  title: string | null;
  /** Who wrote the work that landed, or else who tried last. */
  provider: string | null;
  model: string | null;
  commit: string | null;
  /** The rest is null where only the committed files are at hand. */
  status: string | null;
  failed_attempts: number | null;
  usage: Spent | null;
  /** Coders that ran out of quota in that attempt. A fallback keeps their edits, if they had made any. */
  took_over_from: string[];
  /** Those who passed this task on its own, as in autopilot. */
  reviewers: string[];
  files: string[] | null;
}

/** All that a run's folder says about it. */
export interface Run {
  run_id: string;
  idea_id: string | null;
  kind: string | null;
  label: string | null;
  state: string | null;
  reason: string | null;
  started_at: string | null;
  spec: string | null;
  negotiation: NegotiationTurn[];
  reviews: Review[];
  /** Those that landed come first, in that order. */
  tasks: RunTask[];
  calls: Entry<'call'>[];
  checks: Entry<'check'>[];
  signals: Entry<'signal'>[];
  retries: Entry<'retry'>[];
  debate: Entry<'debate'> | null;
  /** Null without a history. */
  usage: Spent | null;
}

function jsonIn<Value>(schema: z.ZodType<Value>, text = ''): Value | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}

/** A turn that asks for a revision and lists nothing has its reason as its one objection. */
export function objectionsOf({ status, objections, reason }: NegotiationTurn): NegotiationTurn['objections'] {
  return objections.length > 0 || status === 'approved'
    ? objections
    : [{ severity: 'unrated', what_goes_wrong: reason, where: '', fix: '' }];
}

/** Undefined when the text is not in the form that `parse` expects. */
export function readable<Value>(parse: (text: string) => Value, text: string): Value | undefined {
  try {
    return parse(text);
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}

/** Reads `review-comment.md`: a section for each commit, with each reviewer's reply in a fence. */
function reviewsIn(text = ''): Review[] {
  const reviews: (Review & { reply: string[] })[] = [];
  let [round, fence]: [number, string | undefined] = [0, undefined];
  for (const line of linesOf(text)) {
    if (fence) {
      if (line === fence) fence = undefined;
      else reviews.at(-1)?.reply.push(line);
      continue;
    }
    fence = FENCE.exec(line)?.[1];
    if (line.startsWith('## Commit ')) round++;
    const [, provider, status] = /^### (\S+): (approved|blocked)$/.exec(line) ?? [];
    if (provider && status && round > 0) reviews.push({ round, provider, status, reason: '', reply: [] });
  }
  return reviews.map(({ reply, ...review }) => ({
    ...review,
    reason: oneLine(readable(parseReview, reply.join('\n'))?.reason ?? '', 1000),
  }));
}

/** The original tool's manifest has no heading row, and only the first nine columns. A quote keeps a cell from being a formula. */
function manifestTasks(run_id: string, text = ''): RunTask[] {
  const rows = linesOf(text).map((line) => line.split('\t').map((cell) => cell.replace(/^'(?=[=+@"-])/, '')));
  const tasks = rows.flatMap(([time, , phase, title, asked = '', model, , dryRun, exit, task, commit, files]) => {
    if (time === 'timestamp' || !phase || dryRun !== '0' || exit !== '0') return [];
    return {
      ...bareTask(run_id, task || `phase-${phase}`),
      title: title || null,
      provider: parseProviderSpec(asked)?.name ?? asked,
      model: model || null,
      commit: commit || null,
      files: jsonIn(z.array(z.string()), files) ?? null,
    };
  });
  return [...new Map(tasks.map((task) => [task.task, task])).values()];
}

/** A task of which only the name is known. */
export const bareTask = (run_id: string, task: string): RunTask => ({
  run_id,
  task,
  title: null,
  provider: null,
  model: null,
  commit: null,
  status: null,
  failed_attempts: null,
  usage: null,
  took_over_from: [],
  reviewers: [],
  files: null,
});

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

const attemptOf = (call: string): string => call.replace(/-fallback-\d+$/, '');

function tasksIn(runId: string, entries: Entry[], manifest: RunTask[]): RunTask[] {
  const calls = groupBy(ofType(entries, 'call'), ({ task }) => task);
  const listed = new Map(manifest.map((task) => [task.task, task]));
  const recorded = ofType(entries, 'task')
    .filter(({ role }) => role === 'coder')
    .sort((one, other) => (one.landed ?? Number.MAX_VALUE) - (other.landed ?? Number.MAX_VALUE))
    .map(({ task, title, commit, status, failed_attempts }): RunTask => {
      const own = calls.get(task) ?? [];
      const at = own.findLastIndex(({ stage, outcome }) => stage === 'execute' && outcome === 'answered');
      const coder = own[at] ?? own.at(-1);
      return {
        run_id: runId,
        task,
        title,
        provider: coder?.provider ?? null,
        model: coder?.model ?? null,
        commit,
        status,
        failed_attempts,
        usage: spentIn(own.map(({ usage }) => usage)),
        took_over_from: own.flatMap(({ call, outcome, asked }) =>
          outcome === 'quota' && coder?.outcome === 'answered' && attemptOf(call) === attemptOf(coder.call)
            ? [asked]
            : [],
        ),
        reviewers: own.slice(at + 1).flatMap(({ approved, asked }) => (approved ? [asked] : [])),
        files: listed.get(task)?.files ?? null,
      };
    });
  return recorded.length > 0 ? recorded : manifest;
}

const inTime = <Timed extends { at: string }>(entries: Timed[]): Timed[] =>
  entries.sort((one, other) => order(one.at, other.at));

export function runOf(runId: string, entries: Entry[], given: RunTexts): Run {
  const turns = linesOf(given.objections ?? '').flatMap((line) => (line && jsonIn(turnSchema, line)) || []);
  // `run --stage` also shows an implementation's files in the folder of the discovery that it went on from.
  const isCopy = turns.length > 0 && turns.every(({ run_id }) => run_id !== runId);
  const texts = isCopy ? {} : given;
  const [job] = ofType(entries, 'job');
  const ending = ofType(entries, 'ending').at(-1);
  const calls = ofType(entries, 'call');
  return {
    run_id: runId,
    idea_id: job?.idea_id ?? null,
    kind: job?.kind ?? null,
    label: job?.label ?? null,
    state: ending?.state ?? null,
    reason: ending?.reason ?? null,
    started_at: job?.at ?? null,
    spec: texts.spec ?? null,
    negotiation: isCopy ? [] : turns,
    reviews: reviewsIn(texts.reviews),
    tasks: tasksIn(runId, entries, manifestTasks(runId, texts.manifest ?? texts.oldManifest)),
    calls,
    checks: inTime(ofType(entries, 'check')),
    signals: inTime(ofType(entries, 'signal')),
    retries: ofType(entries, 'retry'),
    debate: ofType(entries, 'debate')[0] ?? null,
    usage: job ? spentIn(calls.map(({ usage }) => usage)) : null,
  };
}

/** The verdicts on the last commit that was reviewed. */
export const lastReviews = ({ reviews }: Pick<Run, 'reviews'>): Review[] =>
  reviews.filter(({ round }) => round === reviews.at(-1)?.round);
