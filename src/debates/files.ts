import { appendFileSync, cpSync, mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { verdictText } from '../core/debate/result.ts';
import type { DebateRecord, DebateRequest } from '../core/debate/types.ts';
import { debateSettings } from '../core/settings.ts';
import { paragraphs, plain, timestamp } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { sha256 } from '../system/digest.ts';
import { namesIn } from '../system/files.ts';
import type { DebateResult, SpokenTurn } from './result.ts';

/** Programs split a transcript at its headings, so model text must not be able to forge one. */
const unforged = (text: string): string => text.replace(/^(?=## (?:Round \d+ -- |Synthesis \())/gm, '\\');

function transcriptOf(request: DebateRequest, result: DebateResult, turns: SpokenTurn[]): string {
  return paragraphs(
    '# Debate',
    `**Prompt version:** ${request.promptVersion}`,
    `**Question:** ${unforged(plain(request.question))}`,
    request.attachments.length > 0 && `**Attached:** ${request.attachments.map(({ name }) => name).join(', ')}`,
    ...result.warnings.map((warning) => `**Note:** ${warning}`),
    ...turns.map(({ round, provider, text }) => `## Round ${round} -- ${provider}\n\n${unforged(text)}`),
    result.final_answer && `## Synthesis (${result.synthesizer})\n\n${unforged(verdictText(result))}`,
  );
}

function decisionLog(job: Job, request: DebateRequest, record: DebateRecord, result: DebateResult): object {
  return {
    schema: 1,
    ts: timestamp(),
    question_sha256: sha256(request.question),
    prompt_version: request.promptVersion,
    providers: request.seats,
    synthesizer: result.synthesizer,
    max_rounds: request.rounds,
    rounds_ran: result.rounds_ran,
    stop_reason: result.converged ? 'converged' : result.rounds_ran === request.rounds ? 'max_rounds' : 'interrupted',
    converged_at_round: result.converged ? result.rounds_ran : null,
    fast_synthesis: false,
    synthesis_ok: result.final_answer !== '',
    consensus: result.consensus,
    dissent_present: result.dissent.present,
    seconds: (Date.now() - Date.parse(job.record.created_at)) / 1000,
    rounds: record.rounds.map((calls, index) => ({
      round: index + 1,
      seats: calls.map((call) =>
        call.ok
          ? { provider: call.provider, status: call.brief.agrees ? 'approved' : 'revise', seconds: call.seconds }
          : { provider: call.provider, status: 'lost' },
      ),
    })),
    web_search: result.web_search,
  };
}

/** Writes the transcript and its companions to the job's folder, and copies them to `--out-dir` when one was given. */
export function writeDebateFiles(
  job: Job,
  request: DebateRequest,
  record: DebateRecord,
  result: DebateResult,
  turns: SpokenTurn[],
): void {
  const {
    seats_requested,
    seats_answered,
    seats_unavailable,
    synthesizer,
    synthesizer_fallback = null,
    flags,
    consensus_note,
  } = result;
  const seats = {
    seats_requested,
    seats_answered,
    seats_unavailable,
    synthesizer,
    synthesizer_fallback,
    flags,
    consensus_note,
  };
  const json = {
    'decision-log.json': decisionLog(job, request, record, result),
    'seats.json': { schema: 1, ...seats, synthesis_ok: result.final_answer !== '', labels: request.labels },
    'seat-models.json': result.models,
    'web-search.json': result.web_search,
    'usage.json': result.usage,
  };
  const files = [
    job.write('transcript.md', transcriptOf(request, result, turns)),
    ...Object.entries(json).map(([name, value]) => job.write(name, `${JSON.stringify(value, null, 2)}\n`)),
  ];
  if (join(request.outDir) !== join(job.path())) {
    for (const name of files) cpSync(job.path(name), join(request.outDir, name));
    // Our own files from an earlier debate there. They are still in that debate's job folder.
    const calls = join(request.outDir, 'calls');
    for (const name of namesIn(calls))
      if (/^(round-\d+-seat|synthesis)-\d+.*\.md$/.test(name)) rmSync(join(calls, name));
    if (job.has('calls'))
      cpSync(job.path('calls'), calls, {
        recursive: true,
        filter: (path) => !path.endsWith('.json'),
      });
  }
}

/** Adds the decision log that was just written to the user's running one, if they keep one. */
export function appendDecision(job: Job): void {
  const shared = debateSettings.decisionLog.read(job.env);
  if (!shared) return;
  mkdirSync(dirname(shared), { recursive: true });
  appendFileSync(shared, `${JSON.stringify(job.readJson('decision-log.json'))}\n`);
}
