import { existsSync } from 'node:fs';
import { withSelection } from '../core/discovery/rank.ts';
import { candidateId, FINDINGS, FOCUSES, type Slate } from '../core/discovery/types.ts';
import { UserError } from '../core/errors.ts';
import {
  checkedRunId,
  folderOfRun,
  ideasOfRun,
  latestRun,
  linkedIdea,
  RESPONSE,
  readRunFile,
  runsFolder,
  slateOfRun,
} from '../discovery/runs.ts';
import { requireUnpaused, runFolder } from '../ledger/layout.ts';
import { type LedgerPlace, ledgerAt } from '../ledger/ledger.ts';
import { writeWhole } from '../system/files.ts';
import type { Context } from './context.ts';
import { oneOf, type RepoOption, readLedger, repositoryFor } from './repository.ts';

export const FRONT_STAGES = ['discover', 'ideate', 'all'] as const;
export type FrontStage = (typeof FRONT_STAGES)[number];
const STAGES = ['discover', 'ideate', 'draft', 'negotiate', 'execute', 'review', 'publish', 'all'] as const;
type Stage = (typeof STAGES)[number];

/** The run that a stage goes on with. Undefined when it starts a new one. */
export function givenRun(root: LedgerPlace, stage: Stage, given?: string): string | undefined {
  if (stage === 'discover' || stage === 'all') return given === undefined ? undefined : checkedRunId(root, given);
  const runId = given === undefined ? latestRun(root) : checkedRunId(root, given);
  if (!runId)
    throw new UserError(`${ledgerAt(root).repo} has no run yet. Start one with "e3d-pilot run --stage discover".`);
  if (!existsSync(folderOfRun(root, runId)))
    throw new UserError(`There is no run "${runId}" in ${runsFolder(root)}. Give --run-id one that is there.`);
  return runId;
}

/** What is left of the front stages, with what the run has already. */
export interface Work {
  discover?: boolean;
  ideate?: boolean;
  findings?: string;
  slate?: Slate;
}

export function workFor(root: LedgerPlace, runId: string | undefined, stage: FrontStage): Work {
  if (!runId) return { discover: true, ideate: stage === 'all' };
  const slate = slateOfRun(root, runId) ?? slateOfRun(root, runId, RESPONSE);
  if (slate && stage !== 'discover') return { slate };
  if (slate || linkedIdea(root, runId)) {
    throw new UserError(
      `Run ${runId} is past ${stage}, and ideas depend on its files. Leave out --run-id to start a new run.`,
    );
  }
  const findings = stage === 'discover' ? undefined : readRunFile(root, runId, FINDINGS)?.trim();
  if (!findings && stage === 'ideate')
    throw new UserError(
      `Run ${runId} has no findings. Make them with "e3d-pilot run --stage discover --run-id ${runId}".`,
    );
  return { discover: !findings, ideate: stage !== 'discover', findings };
}

export type RunPlace =
  | { stage: FrontStage; front: true }
  /** `ideaId` is null when the run selected nothing. */
  | { stage: Exclude<Stage, 'discover' | 'ideate'>; front: false; runId: string; ideaId: string | null };

async function selectedIdea(context: Context, root: string, runId: string): Promise<string | null> {
  const slate = slateOfRun(root, runId);
  const remedy = `Run "e3d-pilot run --stage ideate --run-id ${runId}" first.`;
  if (!slate) throw new UserError(`Run ${runId} has no candidates. ${remedy}`);
  const { selected } = slate.selected === undefined ? withSelection(slate) : slate;
  if (typeof selected !== 'number') return null;
  const ideaId = ideasOfRun((await readLedger(context, root)).summaries(), runId)(selected);
  if (!ideaId)
    throw new UserError(`Run ${runId} selected ${candidateId(selected)}, which is not an idea yet. ${remedy}`);
  return ideaId;
}

/** Whether `run` begins with a discovery, or else with which run and idea it goes on. */
export async function placeRun(
  context: Context,
  options: RepoOption & { stage: string; runId?: string; focus?: string },
): Promise<RunPlace> {
  const stage = oneOf('--stage', options.stage, STAGES);
  const focus = options.focus === undefined ? undefined : oneOf('--focus', options.focus, FOCUSES);
  if (stage === 'discover' || stage === 'ideate' || (stage === 'all' && options.runId === undefined))
    return { stage, front: true };
  const { root } = await repositoryFor(context, options);
  requireUnpaused(root);
  const runId = givenRun(root, stage, options.runId) as string;
  const linked = linkedIdea(root, runId);
  if (stage === 'all' && !linked) return { stage, front: true };
  const ideaId = linked || (await selectedIdea(context, root, runId));
  if (focus) writeWhole(`${runFolder(root, runId)}/focus`, `${focus}\n`);
  return { stage, front: false, runId, ideaId };
}
