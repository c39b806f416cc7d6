import type { Context } from '../../app/context.ts';
import type { CheckResult } from '../../app/discovery.ts';
import { ingestIdea, type Proposal, type ProposeOptions, proposeIdea } from '../../app/propose.ts';
import { rootMessage } from '../../core/errors.ts';
import { sayChecked } from '../discovery-view.ts';
import { report, say } from '../output.ts';
import { type FollowOptions, watch } from './follow.ts';
import type { Handler } from './handler.ts';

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
  if (!proposal.created) say(`This issue was recorded before, and its idea is ${status}.`);
  else if (!options.json) say(`Proposed. To build it: e3d-pilot ideas approve ${idea_id} --implement`);
};

export const ingest: Handler<Parameters<typeof ingestIdea>[1] & FollowOptions> = async (context, options) => {
  const proposal = await ingestIdea(context, options);
  if (!proposal.created) say('This run and candidate were recorded before, so the file was not used.');
  await showProposal(context, proposal, options);
};
