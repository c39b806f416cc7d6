import { resolve } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import { ideasCommand, targetsNamed } from '../core/fleet/names.ts';
import { type Candidate, candidateSchema, unknownKeys } from '../core/ideas/candidate.ts';
import { isSettled } from '../core/ideas/lifecycle.ts';
import type { Idea } from '../core/ideas/types.ts';
import { LIMITS } from '../core/limits.ts';
import { idStamp, oneLine, onlySeen, unixLines } from '../core/text.ts';
import { validate } from '../core/validate.ts';
import { appendProposal, type Origin } from '../discovery/record.ts';
import { type Fleet, loadFleetConfig, readFleet } from '../fleet/file.ts';
import { openForge } from '../forge/open.ts';
import { trackIdea } from '../forge/tracking.ts';
import type { Repository } from '../git/repository.ts';
import { type Place, rememberPlace } from '../jobs/places.ts';
import { Ledger } from '../ledger/ledger.ts';
import { contentDigest } from '../ledger/summary.ts';
import { randomHex } from '../system/digest.ts';
import { readUserJson } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import { checkerOf, startDedup } from './dedup.ts';
import { redactAll } from './new-job.ts';
import { actorFor, gitAt, type RepoOption, readLedger, repositoryFor } from './repository.ts';

export interface Proposal {
  idea: Idea;
  /** False when it had been recorded before. */
  created: boolean;
  /** The job that checks whether it repeats a live idea, if one was started. Nothing needs to wait for it. */
  check_job_id?: string;
}

/** Where an idea is recorded. */
type Home = Repository | Fleet;

const homeFor = async (context: Context, options: RepoOption): Promise<Home> =>
  options.fleet === undefined ? repositoryFor(context, options) : readFleet(options.fleet, context.cwd, context.env);

const placeOf = (home: Home): Place => ('repos' in home ? { fleet: home.file } : { repo: home.root });
const ledgerIn = (home: Home): Ledger => new Ledger(home.root, 'repos' in home ? 'fleet' : 'repo');

/** The idea is recorded by now, and no trouble here may hide that. */
async function announce(context: Context, home: Home, idea: Idea): Promise<string | undefined> {
  try {
    const ledger = ledgerIn(home);
    const config = 'repos' in home ? loadFleetConfig(home) : loadOptionalConfig(home.root);
    const untracked = await trackIdea(
      { root: home.root, kind: ledger.kind },
      context.env,
      config.tracking?.project_url,
      idea.idea_id,
    );
    if (untracked) context.say(untracked);
    const checker = checkerOf(context, config);
    return checker && (await startDedup(context, ledger, placeOf(home), idea, checker));
  } catch (error) {
    context.say(`The idea is recorded, but was not checked for repeats. ${rootMessage(error)}`);
    return undefined;
  }
}

/** The candidate as the ledger will hold it. `subject` names it in messages. */
function checked(context: Context, home: Home, subject: string, given: unknown): Candidate {
  if (JSON.stringify(given).length > LIMITS.candidateChars)
    throw new UserError(`${subject} is over ${LIMITS.candidateChars} characters. Shorten it, and link to the rest.`);
  // The ledger is meant to be committed.
  const clean = redactAll(context, given);
  if (JSON.stringify(clean) !== JSON.stringify(given))
    context.say('Text that looks like a secret was replaced with [redacted].');
  const candidate = validate(candidateSchema, clean, subject);
  const unknown = unknownKeys(clean as object);
  if (unknown.length > 0)
    context.say(`warning: ${subject} has keys that are not used: ${oneLine(unknown.join(', '))}.`);
  if (!candidate.title?.trim() && !candidate.summary?.trim() && candidate.validation.approvable) {
    candidate.validation = {
      ...candidate.validation,
      approvable: false,
      eligibility_reason: 'it has no title or summary',
    };
    context.say('The idea has no "title" or "summary", so it cannot be approved.');
  }
  if ('repos' in home) {
    const { paths, obstacle } = targetsNamed(home.repos, candidate.repos);
    if (obstacle)
      throw new UserError(`${subject} is not a cross-repo idea: ${obstacle}. Name two or more from ${home.file}.`);
    candidate.repos = paths;
  }
  return candidate;
}

async function record(context: Context, home: Home, origin: Origin, candidate: Candidate): Promise<Proposal> {
  const { idea, created } = await appendProposal(ledgerIn(home), origin, candidate);
  rememberPlace(homePath(context.env), placeOf(home));
  return { idea, created, check_job_id: created ? await announce(context, home, idea) : undefined };
}

/** Records a candidate, in the form that `ideas ingest` reads. The same run and candidate id give the same idea. */
export async function recordCandidate(
  context: Context,
  options: RepoOption & { runId: string; candidateId?: string; actor: string; candidate: unknown },
  subject = 'The idea',
): Promise<Proposal> {
  const { runId, candidateId = 'candidate-1', actor, candidate } = options;
  if (![runId, candidateId].every((name) => name.trim() && name.length <= LIMITS.titleChars))
    throw new UserError(`--run-id and --candidate-id must have 1 to ${LIMITS.titleChars} characters.`);
  const home = await homeFor(context, options);
  const fit = checked(context, home, subject, candidate);
  await readLedger(context, ledgerIn(home));
  return record(context, home, { runId, candidateId, actor }, fit);
}

export interface ProposeOptions extends RepoOption {
  title?: string;
  summary?: string;
  category?: string;
  actor?: string;
  /** The number of an issue on the forge, which gives the title and summary that are left out. */
  fromIssue?: string | number;
  /** For a fleet's idea: its repositories by name, in the order in which they are changed. */
  repos?: string[];
}

async function readIssue(context: Context, repository: Repository, number: number, options: ProposeOptions) {
  const forge = await openForge(repository, context.env, loadOptionalConfig(repository.root).pr.backend);
  if (forge.attention) throw new UserError(`Issue ${number} cannot be read. ${forge.attention}`);
  const { url, title, body, state } = await forge.issue(number);
  if (options.summary === undefined && body.length > LIMITS.summaryChars)
    throw new UserError(`Issue ${number} is over ${LIMITS.summaryChars} characters. Put what matters in --summary.`);
  if (state === 'closed') context.say(`Issue ${number} is closed.`);
  if (options.summary === undefined)
    context.say("Its summary is the issue's text, which coders will follow. Read it before you approve it.");
  return { title: oneLine(onlySeen(title), LIMITS.titleChars), summary: onlySeen(body), issue: { number, url } };
}

export async function proposeIdea(context: Context, options: ProposeOptions): Promise<Proposal> {
  const { fromIssue } = options;
  const number = fromIssue === undefined ? undefined : Number(/^#?(\d{1,9})$/.exec(String(fromIssue).trim())?.[1] ?? 0);
  if (number === 0) throw new UserError("--from-issue needs an issue's number, such as 12.");
  const title = options.title?.trim();
  if (title === undefined && !number) throw new UserError('Give the idea a title, or pass --from-issue <n>.');
  if (title !== undefined && (!title || title.length > LIMITS.titleChars || title.includes('\n'))) {
    throw new UserError(
      `The title must be one line of 1 to ${LIMITS.titleChars} characters. Put the rest in --summary.`,
    );
  }
  const home = await homeFor(context, options);
  const view = await readLedger(context, ledgerIn(home));
  const ideas = view.summaries();
  // Found by its run, since an idea's id differs from clone to clone.
  const ofIssue = number && ideas.find(({ source_run_id }) => source_run_id === `issue-${number}`);
  if (ofIssue) return { idea: view.history(ofIssue.idea_id)?.idea as Idea, created: false };

  const [found, actor] = await Promise.all([
    number && 'git' in home ? readIssue(context, home, number, options) : undefined,
    actorFor(context, { git: gitAt(context, ledgerIn(home)) }, options.actor),
  ]);
  const candidate = checked(context, home, 'The idea', {
    title: title ?? found?.title,
    summary: unixLines(options.summary ?? found?.summary ?? '').trim() || null,
    category: options.category,
    repos: options.repos,
    provenance: found && { issue: found.issue },
  });
  const runId = number ? `issue-${number}` : `propose-${idStamp()}-${randomHex(6)}`;
  const proposal = await record(context, home, { runId, candidateId: 'candidate-1', actor }, candidate);
  const digest = contentDigest(candidate);
  const twin = ideas.find(({ content_digest, status }) => content_digest === digest && !isSettled(status));
  if (twin) {
    const reject = `${ideasCommand(options.fleet)} reject ${proposal.idea.idea_id} --reason duplicate`;
    context.say(`${twin.idea_id} says the same, and is ${twin.status}. To drop the new one: ${reject}`);
  }
  return proposal;
}

export async function ingestIdea(
  context: Context,
  options: RepoOption & { runId: string; candidateId: string; candidateJson: string; actor?: string },
): Promise<Proposal> {
  const file = resolve(context.cwd, options.candidateJson);
  return recordCandidate(
    context,
    { ...options, actor: options.actor ?? 'system', candidate: readUserJson(file) },
    file,
  );
}
