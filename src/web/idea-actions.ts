import * as z from 'zod';
import type { Context } from '../app/context.ts';
import { decideIdea, type PlainDecision } from '../app/decisions.ts';
import { requireWorkSeen, type Step } from '../app/dossier.ts';
import { decideFleetIdea } from '../app/fleet-ideas.ts';
import { approveFleetMerge, mergeFleetIdea } from '../app/fleet-merge.ts';
import { cancelFleetPaused, repairFleetRun, resumeFleetIdea } from '../app/fleet-resume.ts';
import { syncFleetIdeas } from '../app/fleet-unattended.ts';
import type { GateOptions } from '../app/gate.ts';
import { approveMerge, mergeIdea } from '../app/merge.ts';
import { noteIdea } from '../app/notes.ts';
import { cancelPaused, repairRun, resumeIdea } from '../app/resume.ts';
import { type Synced, syncIdeas } from '../app/sync.ts';
import { UserError } from '../core/errors.ts';
import { validate } from '../core/validate.ts';

type Action = (context: Context, subject: GateOptions, body: unknown) => Promise<unknown>;

function action<Shape extends z.ZodRawShape>(
  shape: Shape,
  act: (context: Context, options: GateOptions & z.output<z.ZodObject<Shape>>) => Promise<unknown>,
): Action {
  return (context, subject, body) =>
    act(context, { ...validate(z.strictObject(shape), body, 'The request', 'Reload the page.'), ...subject });
}

// What the command line takes as it finds it, a page must name: it may have been open for days.
const digest = z.string().regex(/^[0-9a-f]{64}$/);
const seen = { digest, note: z.string().optional() };
const head = { ...seen, headSha: z.string().regex(/^[0-9a-f]{40,64}(,[0-9a-f]{40,64})*$/), base: z.string() };
const starting = { ...seen, implement: z.boolean().optional(), stopBefore: z.literal('execute').optional() };

const VERBS = {
  repo: {
    decide: decideIdea,
    resume: resumeIdea,
    repair: repairRun,
    cancel: cancelPaused,
    approveMerge,
    merge: mergeIdea,
    sync: syncIdeas,
  },
  fleet: {
    decide: decideFleetIdea,
    resume: resumeFleetIdea,
    repair: repairFleetRun,
    cancel: cancelFleetPaused,
    approveMerge: approveFleetMerge,
    merge: mergeFleetIdea,
    sync: syncFleetIdeas,
  },
};
const verbs = ({ fleet }: GateOptions) => VERBS[fleet ? 'fleet' : 'repo'];

const decide = (name: PlainDecision): Action =>
  action(starting, (context, options) => verbs(options).decide(context, name, options));

/** A decision against work that has been done is about one head or one run. */
const against = (act: (context: Context, options: GateOptions) => Promise<unknown>): Action =>
  action({ ...seen, workSeen: digest }, async (context, options) => {
    await requireWorkSeen(context, options);
    return act(context, options);
  });

/** Each is the function behind the `ideas` command of that name. */
export const IDEA_ACTIONS: Record<Step | 'note', Action> = {
  approve: decide('approve'),
  reject: decide('reject'),
  revoke: against((context, options) => verbs(options).decide(context, 'revoke', options)),
  implement: decide('implement'),
  'request-changes': against((context, options) => verbs(options).decide(context, 'request-changes', options)),
  resume: action({ ...seen, specDigest: digest, keepBase: z.boolean().optional() }, (context, options) =>
    verbs(options).resume(context, { ...options, guidance: options.note }),
  ),
  repair: action({ ...seen, runId: z.string(), fromStage: z.string() }, (context, options) =>
    verbs(options).repair(context, options),
  ),
  cancel: against((context, options) => verbs(options).cancel(context, options)),
  'approve-merge': action(head, (context, options) => verbs(options).approveMerge(context, options)),
  merge: action(head, (context, options) => verbs(options).merge(context, options)),
  sync: action({}, async (context, options) => {
    const [synced]: Synced[] = await verbs(options).sync(context, options);
    if (synced?.error) throw new UserError(synced.error);
    if (synced?.held) context.say(synced.held);
    if (!synced?.event) context.say('Nothing has changed on the forge.');
    return synced;
  }),
  // The page is read again after a note, which must not put other content under its buttons.
  note: action({ digest, text: z.string() }, noteIdea),
};
