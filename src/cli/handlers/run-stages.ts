import type { Context } from '../../app/context.ts';
import { type StageRequest, startStage } from '../../app/later-stages.ts';
import type { ViewOptions } from '../implementation-view.ts';
import { print, report } from '../output.ts';
import { type FollowOptions, follow } from './follow.ts';

/** The part of `run` that lies behind the first gate. `front` is what discovery found, for the one JSON document. */
export async function runLaterStages(
  context: Context,
  { front, json, detach, repo, stage, ideaId, actor }: StageRequest & FollowOptions & { front?: object },
): Promise<void> {
  const start = await startStage(context, { repo, stage, ideaId, actor });
  if (start.job_id === undefined) return json ? report({ json }, { ...front, ...start }, String) : print(start.message);
  const options: FollowOptions & ViewOptions = { json, detach, run: { front } };
  await follow(context, start.job_id, options);
}
