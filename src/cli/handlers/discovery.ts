import type { Context } from '../../app/context.ts';
import { type CheckResult, type DiscoveryOptions, type DiscoveryResult, startDiscovery } from '../../app/discovery.ts';
import { ingestIdea, type Proposal, type ProposeOptions, proposeIdea } from '../../app/propose.ts';
import { placeRun } from '../../app/runs.ts';
import { rootMessage } from '../../core/errors.ts';
import { ideasCommand } from '../../core/fleet/names.ts';
import { renderDiscovery, sayChecked, sayProblems, showDiscovery } from '../discovery-view.ts';
import { print, report, say } from '../output.ts';
import { type FollowOptions, showDetached, watch } from './follow.ts';
import type { Handler } from './handler.ts';
import { unlessPaused } from './paused.ts';
import { runLaterStages } from './run-stages.ts';

/** The id comes first, and the exit status stays 0 whatever becomes of the check. */
async function showProposal(context: Context, { idea, check_job_id }: Proposal, options: FollowOptions): Promise<void> {
  report(options, idea, ({ idea_id }) => idea_id);
  if (!check_job_id) return;
  if (options.detach) return say(`Job ${check_job_id} checks it for repeats, and will note any on the idea.`);
  const outcome = await watch<CheckResult>(context, check_job_id).catch((error) =>
    say(`warning: ${rootMessage(error)}`),
  );
  if (outcome?.result) sayChecked(outcome.result);
}

export const propose: Handler<ProposeOptions & FollowOptions> = async (context, options, [title]) => {
  const proposal = await proposeIdea(context, { ...options, title });
  const { idea_id, status } = proposal.idea;
  await showProposal(context, proposal, options);
  if (!proposal.created) say(`This issue was proposed before, and its idea is ${status}.`);
  else if (!options.json) say(`Proposed. To build it: ${ideasCommand(options.fleet)} approve ${idea_id} --implement`);
};

export const ingest: Handler<Parameters<typeof ingestIdea>[1] & FollowOptions> = async (context, options) => {
  const proposal = await ingestIdea(context, options);
  if (!proposal.created) say('This run and candidate were recorded before, so the file was not used.');
  await showProposal(context, proposal, options);
};

async function run(context: Context, options: DiscoveryOptions & FollowOptions): Promise<void> {
  const place = await placeRun(context, options);
  if (!place.front) {
    const { stage, runId, ideaId } = place;
    const front = { run_id: runId, idea_id: ideaId };
    if (ideaId) return runLaterStages(context, { ...options, stage, ideaId, front });
    return report(
      options,
      { ...front, selected: null },
      () => `Run ${runId} has selected: none, so there is nothing to do.`,
    );
  }

  const { job_id, run_id } = await startDiscovery(context, options);
  if (options.detach) {
    if (place.stage === 'all')
      say(`It stops at the ideas. Then go on with "e3d-pilot run --stage all --run-id ${run_id}".`);
    return showDetached(job_id, options, { run_id });
  }
  const outcome = await watch<DiscoveryResult>(context, job_id);
  if (!outcome) return;
  const front = outcome.result;
  if (place.stage !== 'all' || !front?.idea_id) return showDiscovery(job_id, outcome, options);
  sayProblems(front);
  if (!options.json) print(`${renderDiscovery(front, { goesOn: true })}\n`);
  // An implementation has a `run_id` of its own, which takes the place of this one in the JSON.
  await runLaterStages(context, {
    ...options,
    stage: 'all',
    ideaId: front.idea_id,
    front: { ...front, source_run_id: run_id },
  });
}

export const runStage: Handler<DiscoveryOptions & FollowOptions> = (context, options) =>
  options.stage === 'all'
    ? unlessPaused(options, { paused: true }, () => run(context, options))
    : run(context, options);
