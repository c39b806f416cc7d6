import { UserError } from '../core/errors.ts';
import { illegality } from '../core/ideas/apply.ts';
import type { Status } from '../core/ideas/lifecycle.ts';
import type { LedgerEvent } from '../core/ideas/types.ts';
import { LIMITS } from '../core/limits.ts';
import { DEFECT_FIELDS, defectText } from '../core/provenance/defects.ts';
import { parseMetrics, WINDOWS } from '../core/provenance/metrics.ts';
import { timestamp, unixLines } from '../core/text.ts';
import { commitOf } from '../git/repository.ts';
import { newEvent } from '../ledger/identity.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { requireDigest } from '../pipeline/gate.ts';
import { canonical } from '../system/digest.ts';
import type { Context } from './context.ts';
import { withFleetCase } from './fleet-case.ts';
import { track } from './gate.ts';
import { redact } from './new-job.ts';
import { actorFor, findIdea, gitAt, ledgerFor, oneOf, type RepoOption, repositoryFor } from './repository.ts';

const EVIDENCE_BYTES = 1024;

interface Subject extends RepoOption {
  id: string;
  actor?: string;
  /** The digest that the person saw, if it matters. */
  digest?: string;
}

export interface Recorded {
  idea_id: string;
  event_id: string;
  status: Status;
}

/** The ledger is meant to be committed. */
function cleaned(context: Context, subject: string, given: string): string {
  const text = unixLines(given).trim();
  if (text === '' || text.length > LIMITS.noteChars)
    throw new UserError(`${subject} must have 1 to ${LIMITS.noteChars} characters. Link to more with a path or URL.`);
  const safe = redact(context, text);
  if (safe !== text) context.say('Text that looks like a secret was replaced with [redacted].');
  return safe;
}

/** `refusal` says which ideas the event is for, where the lifecycle limits that. */
async function record(
  context: Context,
  ledger: Ledger,
  subject: Subject,
  fields: Pick<LedgerEvent, 'event'> & Partial<LedgerEvent>,
  refusal = '',
): Promise<Recorded> {
  const [history, actor] = await Promise.all([
    findIdea(context, ledger, subject.id),
    actorFor(context, { git: gitAt(context, ledger) }, subject.actor),
  ]);
  const { idea_id } = history.idea;
  const event = newEvent({ idea_id, actor: redact(context, actor), ...fields });
  const { idea } = await ledger.append(idea_id, (now) => {
    if (now && subject.digest) requireDigest(now.idea, subject.digest);
    if (now && illegality(now.idea, event)) throw new UserError(`${idea_id} is ${now.idea.status}. ${refusal}`);
    return [event];
  });
  return { idea_id, event_id: event.event_id, status: idea.status };
}

type NoteOptions = Subject & { text: string; evidence?: string };

/** Adds a finding, or a decision, to an idea in any state. */
export async function noteIdea(context: Context, options: NoteOptions & { decision?: boolean }): Promise<Recorded> {
  const text = cleaned(context, 'A note', options.text);
  const evidence_ref = options.evidence?.trim() ? redact(context, options.evidence.trim()) : undefined;
  if (Buffer.byteLength(canonical([evidence_ref])) - 2 > EVIDENCE_BYTES)
    throw new UserError(`--evidence is over ${EVIDENCE_BYTES} bytes. Give a path or URL, not the material itself.`);
  const kind = options.decision ? 'decision' : 'finding';
  return record(context, await ledgerFor(context, options), options, {
    event: 'note_appended',
    kind,
    text,
    evidence_ref,
  });
}

/** Records a defect that got past review. */
export function recordDefect(
  context: Context,
  options: NoteOptions & { foundBy: string; stageMissed?: string; severity?: string },
): Promise<Recorded> {
  const fields = {
    found_by: oneOf('--found-by', options.foundBy, DEFECT_FIELDS.found_by),
    stage_missed: oneOf('--stage-missed', options.stageMissed ?? 'unknown', DEFECT_FIELDS.stage_missed),
    severity: oneOf('--severity', options.severity ?? 'unknown', DEFECT_FIELDS.severity),
  };
  return noteIdea(context, { ...options, text: defectText(fields, cleaned(context, 'A defect', options.text)) });
}

/** Adds typed metrics, each given as `key=value`. */
export async function recordMetrics(
  context: Context,
  options: Subject & { window?: string; metric?: string[]; note?: string },
): Promise<Recorded> {
  const window = oneOf('--window', options.window ?? 'custom', WINDOWS);
  const note = options.note?.trim() ? cleaned(context, 'The note', options.note) : null;
  const observed = { window, observed_at: timestamp(), note };
  const pairs = (options.metric ?? []).map((pair) => cleaned(context, 'A metric', pair));
  const metrics = parseMetrics(pairs).map((metric) => ({ ...metric, ...observed }));
  return record(
    context,
    await ledgerFor(context, options),
    options,
    { event: 'outcome_recorded', note: note ?? undefined, outcome: { type: 'metrics', window, note, metrics } },
    'It can have an outcome once an implementation has ended. Until then, use "e3d-pilot ideas note".',
  );
}

/** Records that a merged idea was taken out again. It reverts nothing itself. */
export async function markReverted(
  context: Context,
  options: Subject & { reason: string; revertCommit?: string },
): Promise<Recorded> {
  const reason = cleaned(context, 'The reason', options.reason);
  const ledger = await ledgerFor(context, options);
  const repository = ledger.kind === 'repo' ? await repositoryFor(context, options) : undefined;
  const given = options.revertCommit;
  // A whole SHA may name a commit that has not been fetched yet, or one in any of a fleet's repositories.
  const isWhole = !given || /^(?:[0-9a-f]{40}|[0-9a-f]{64})$/.test(given);
  const commit = isWhole ? given : repository && (await commitOf(repository.git, given));
  if (given && !commit) throw new UserError(`"${given}" is not a commit here. Fetch it, or give its whole SHA.`);
  const recorded = await record(
    context,
    ledger,
    options,
    { event: 'idea_reverted', note: reason, outcome: { type: 'revert', reason, revert_commit: commit || null } },
    'Only a merged idea can be marked as reverted. If it was merged elsewhere, run "e3d-pilot ideas sync" first.',
  );
  if (repository) await track(context, repository, recorded.idea_id);
  else await withFleetCase(context, options, (subject) => subject.track());
  return recorded;
}
