import { adoptPull } from '../../app/adopt.ts';
import { decideIdea, type PlainDecision } from '../../app/decisions.ts';
import { showIdea } from '../../app/ideas.ts';
import * as merging from '../../app/merge.ts';
import { planOf, waitingFor } from '../../app/plan.ts';
import * as resuming from '../../app/resume.ts';
import { pullName, shortSha } from '../../core/ideas/pull.ts';
import { renderIdea, renderPlan } from '../idea-view.ts';
import { report, say } from '../output.ts';
import { deciding, renderStatus } from './deciding.ts';
import type { Handler } from './handler.ts';

export { implementApproved, sync } from './batches.ts';

export const show: Handler = async (context, options, [id = '']) => {
  const idea = await showIdea(context, { ...options, id });
  report(options, { ...idea, waiting: waitingFor(context, idea) }, renderIdea);
};

export const plan: Handler = async (context, options, [id = '']) =>
  report(options, await planOf(context, { ...options, id }), renderPlan);

const decide = (name: PlainDecision) => deciding((context, options) => decideIdea(context, name, options));

export const approve = decide('approve');
export const reject = decide('reject');
export const revoke = decide('revoke');
export const implement = decide('implement');
export const requestChanges = decide('request-changes');
export const resume = deciding(resuming.resumeIdea);
export const repairRun = deciding(resuming.repairRun);
export const cancelPaused = deciding(resuming.cancelPaused);
export const merge = deciding(merging.mergeIdea);
export const approveMerge = deciding(
  merging.approveMerge,
  (result) =>
    `${renderStatus(result)} That holds for ${pullName(result)} at ${shortSha(result.head_sha)}, into ${result.base_branch}.`,
);

export const adopt: Handler = async (context, options, [pull = '']) => {
  const { idea, created } = await adoptPull(context, { ...options, pull });
  report(options, idea, ({ idea_id }) => idea_id);
  if (!created) say('That pull request was in the ledger already.');
  else if (!options.json) say(`Adopted. Once you have reviewed it: e3d-pilot ideas approve-merge ${idea.idea_id}`);
};
