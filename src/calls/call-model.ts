import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Ask } from '../core/asks/ask.ts';
import { asks, type CallRequest } from '../core/asks/index.ts';
import { CallError, type FailureKind, UserError } from '../core/errors.ts';
import type { CallFailure, CallResult } from '../core/job.ts';
import { LIMITS } from '../core/limits.ts';
import { parseProviderSpec } from '../core/provider-spec.ts';
import { Unreadable } from '../core/replies.ts';
import { callSettings, spendSettings } from '../core/settings.ts';
import { fenced, oneLine, paragraphs, plain, tail, timestamp, unixLines } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { processDir } from '../jobs/registry.ts';
import { commandEnvOf, sandboxOf } from '../jobs/workspace.ts';
import { familyOf } from '../providers/family.ts';
import { requireAccess, resolveVoice, type Voice, whyMissing } from '../providers/registry.ts';
import { sha256 } from '../system/digest.ts';
import { callFile } from './files.ts';
import { callLabel, meteredCall, type UnmeteredCall } from './metered.ts';

/** Asks Temporal for another attempt after a delay. */
export class RetryLater extends Error {
  constructor(
    readonly failure: CallFailure,
    readonly delayMs: number,
  ) {
    super(failure.reason);
  }
}

const askOf = (request: CallRequest) => asks[request.ask] as Ask<unknown, unknown>;

function promptOf(job: Job, request: CallRequest): string {
  const prompt = askOf(request).prompt(request.input, job);
  if (!request.again) return prompt;
  return paragraphs(
    prompt.trimEnd(),
    `# Your reply could not be used\n\n${fenced(tail(job.read(request.again.reply), 100_000))}`,
    `The problem: ${request.again.problem}. Give your whole reply again, in the form asked for above.`,
  );
}

function providerCall(
  job: Job,
  request: CallRequest,
  voice: Voice,
  attempt: number,
  signal: AbortSignal,
): UnmeteredCall {
  const { access, stage } = askOf(request);
  const general = access === 'edit' ? callSettings.executeTimeout : callSettings.timeout;
  return {
    job: job.id,
    prompt: promptOf(job, request),
    model: voice.model,
    thinking: voice.thinking,
    access,
    tools: request.tools,
    stage,
    task: request.task,
    sandbox: request.worktree ? sandboxOf(job, request.worktree) : undefined,
    env: job.env,
    commandEnv: commandEnvOf(job),
    dir: processDir(job, `${request.id}.${attempt}`),
    lastingDir: processDir(job, `${request.id}.all`),
    redact: (text) => job.redact(text),
    timeoutMs: (voice.provider.timeout?.(job.env) ?? general.read(job.env)) * 1000,
    maxTokens: job.access.profile.caller?.replyTokens?.[voice.spec],
    maxTurns: callSettings.maxTurns.read(job.env),
    signal,
    search: Boolean(request.search && voice.provider.searches),
  };
}

/** Control codes go first, since one in the middle of a secret would hide it from redaction and not from a reader. */
const cleaned = (job: Job, text: string): string => job.redact(plain(unixLines(text)));

/** A provider's error may quote the prompt or name the operator's account, so a customer's job keeps it in its folder. */
function shownCause(job: Job, request: CallRequest, cause: string, instead: string): string {
  if (!job.access.profile.caller?.isCustomer) return cause;
  const { id, heading } = request;
  job.report({
    type: 'note',
    key: `${id} cause`,
    heading,
    text: callLabel(request),
    detail: oneLine(cleaned(job, cause)),
  });
  return instead;
}

async function attemptCall(job: Job, request: CallRequest, attempt: number, signal: AbortSignal): Promise<CallResult> {
  const { provider, input } = request;
  const ask = askOf(request);
  const voice = resolveVoice(provider, job.access.profile);
  requireAccess(voice, ask.access, ask.stage);
  const missing = whyMissing(voice, job.access.profile);
  if (missing) throw new CallError('unavailable', missing);

  const call = providerCall(job, request, voice, attempt, signal);
  if (call.sandbox && !existsSync(call.sandbox.worktree)) throw new CallError('fatal', 'its worktree has vanished');
  job.write(callFile(request.id, 'prompt.md'), call.prompt);
  const answer = await meteredCall(job, request, voice, attempt, call);
  if (answer.search?.unavailable)
    answer.search.unavailable = shownCause(job, request, answer.search.unavailable, 'it failed or is turned off');
  if (answer.text.length > LIMITS.replyChars)
    throw new CallError('fatal', `its answer is over ${LIMITS.replyChars} characters`);
  const text = cleaned(job, answer.text).trim();
  // A coder's work is in its files, so its silence is no failure.
  if (!text && ask.access !== 'edit') throw new CallError('bad-reply', 'it gave an empty answer');
  const reply = await job.keep(callFile(request.id, 'reply.md'), `${text}\n`);
  try {
    const { brief, document } = ask.parse(text, input, job);
    return {
      ok: true,
      provider,
      brief,
      reply,
      document: document ? await job.keep(callFile(request.id, 'document.md'), document) : reply,
      model: answer.model ? oneLine(answer.model, 100) : (voice.model ?? null),
      family: familyOf(voice, answer.model),
      search:
        answer.search && job.write(callFile(request.id, 'search.json'), job.redact(JSON.stringify(answer.search))),
      searches: answer.search?.searches,
      usage: answer.usage,
      seconds: Number((answer.seconds ?? 0).toFixed(3)),
      promptSha256: sha256(call.prompt),
      replySha256: sha256(text),
    };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return {
      ok: false,
      provider,
      kind: 'bad-reply',
      reason: oneLine(error.message, 1500),
      reply,
      tries: ask.tries ?? 2,
    };
  }
}

function quotaOptions(
  job: Job,
  { provider, ask, fallbacks: routed = [] }: CallRequest,
  error: CallError,
): CallFailure['quota'] {
  const { fallbacks, caller } = job.access.profile;
  const wait = asks[ask].access === 'text' ? spendSettings.debateQuotaWait : spendSettings.quotaWait;
  return {
    resetAt: error.resetAt ?? Date.now() + spendSettings.quotaPoll.read(job.env) * 1000,
    maxWaitMs: Math.min(wait.read(job.env) * 1000, (caller?.deadline ?? Infinity) - Date.now()),
    fallbacks: [
      ...new Set([...routed, ...(fallbacks[provider] ?? fallbacks[parseProviderSpec(provider)?.name ?? ''] ?? [])]),
    ],
  };
}

/** Failed attempts are counted here, not by Temporal, so that a crashed worker or a quota wait uses up no retry. */
function afterFailure(job: Job, request: CallRequest, error: CallError, earlier: FailureKind[]): CallFailure {
  const { kind } = error;
  const failure: CallFailure = {
    ok: false,
    provider: request.provider,
    kind,
    reason: shownCause(job, request, oneLine(cleaned(job, error.message)), `its call failed: ${kind}`),
  };
  if (kind === 'quota') failure.quota = quotaOptions(job, request, error);
  job.writeJson(callFile(request.id, 'failures.json'), [...earlier, kind]);

  const tries = earlier.filter((other) => other === kind).length + 1;
  const allowed =
    kind === 'transient' ? callSettings.retries : kind === 'bad-reply' ? callSettings.noTextRetries : undefined;
  if (tries > (allowed?.read(job.env) ?? 0)) return failure;
  job.report({
    type: 'failed',
    key: request.id,
    heading: request.heading,
    text: callLabel(request),
    detail: `${failure.reason}; trying again`,
  });
  const backoff = kind === 'transient' ? callSettings.retryDelay.read(job.env) * 1000 * tries : 0;
  throw new RetryLater(failure, Math.max(1, backoff, Math.min(30_000, (error.resetAt ?? 0) - Date.now())));
}

function report(job: Job, request: CallRequest, result: CallResult): void {
  const step = { key: request.id, heading: request.heading, text: callLabel(request) };
  if (result.ok)
    job.report({ ...step, type: 'ended', usd: result.usage.usd, detail: askOf(request).remark?.(result.brief) });
  else {
    const until = result.quota
      ? ` (out of quota; the next try is due at ${timestamp(new Date(result.quota.resetAt))})`
      : '';
    job.report({ ...step, type: 'failed', detail: `${result.reason}${until}` });
  }
}

/** Most calls make no such folder, and a look costs far less than a removal that fails. */
async function discard(folder: string): Promise<void> {
  if (existsSync(folder)) await rm(folder, { recursive: true, force: true });
}

async function callOnce(job: Job, request: CallRequest, signal: AbortSignal): Promise<CallResult> {
  const failures = job.find<FailureKind[]>(callFile(request.id, 'failures.json')) ?? [];
  let result: CallResult;
  try {
    result = await attemptCall(job, request, failures.length, signal);
  } catch (error) {
    signal.throwIfAborted();
    const known = error instanceof UserError ? new CallError('unavailable', error.message) : error;
    if (!(known instanceof CallError)) throw error;
    result = afterFailure(job, request, known, failures);
  }
  if (result.ok || result.kind !== 'quota') {
    await job.keep(callFile(request.id, 'json'), JSON.stringify(result));
    await discard(processDir(job, `${request.id}.all`));
  }
  // Only now: until the result is stored, the raw output is the one record of a paid call.
  await discard(processDir(job, `${request.id}.${failures.length}`));
  report(job, request, result);
  return result;
}

/** Every model call passes through here. A call that has a stored result is never made again. */
export async function callModel(job: Job, request: CallRequest, signal: AbortSignal): Promise<CallResult> {
  return job.find<CallResult>(callFile(request.id, 'json')) ?? callOnce(job, request, signal);
}
