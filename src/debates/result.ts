import { restoreNames } from '../core/debate/labels.ts';
import { answered, hasConverged, tokensSent, verdictOf } from '../core/debate/result.ts';
import type { DebateRecord, DebateRequest } from '../core/debate/types.ts';
import type { CallSuccess, SearchReport } from '../core/job.ts';
import { isSampling } from '../core/mcp/sampling.ts';
import { parseProviderSpec } from '../core/provider-spec.ts';
import { oneLine } from '../core/text.ts';
import type { Job } from '../jobs/job.ts';
import { jobTally } from '../spend/governor.ts';
import { budgetOf } from '../spend/report.ts';

const MAX_CITATIONS = 20;

function searchSummary(job: Job, request: DebateRequest, calls: CallSuccess<unknown>[]) {
  const reports = calls.flatMap(({ provider, search }) =>
    search ? [{ provider, ...job.readJson<SearchReport>(search) }] : [],
  );
  const cited = reports.flatMap(({ provider, citations }) => citations.map((citation) => ({ provider, ...citation })));
  const distinct = [...new Map(cited.map((citation) => [citation.url, citation])).values()];
  const usable = distinct.filter(({ url }) => /^https?:\/\//.test(url) && URL.canParse(url)).slice(0, MAX_CITATIONS);
  const searchesBy = (seat: string): number =>
    reports.filter(({ provider }) => provider === seat).reduce((sum, { searches }) => sum + searches, 0);
  const unavailable = new Map(
    reports.flatMap(({ provider, unavailable }) => (unavailable ? [[provider, unavailable]] : [])),
  );
  const able = request.searching.filter((seat) =>
    reports.some((report) => report.provider === seat && !report.unavailable),
  );
  return {
    enabled: able.length > 0,
    requested: request.webSearch,
    models_with_search: able.length,
    models_total: request.seats.length,
    searches_used: request.searching.reduce((sum, seat) => sum + searchesBy(seat), 0),
    searches_by_provider: Object.fromEntries(request.searching.map((seat) => [seat, searchesBy(seat)])),
    citations: usable.map(({ provider, url, title = '', excerpt = '' }) => ({
      title: oneLine(title),
      domain: new URL(url).hostname,
      url: new URL(url).href,
      excerpt: oneLine(excerpt, 1000),
      provider,
    })),
    flags: {
      instructions_ignored: false,
      cap_exceeded: [...new Set(reports.filter(({ overCap }) => overCap).map(({ provider }) => provider))],
      unavailable: [...unavailable].map(([provider, reason]) => ({ provider, reason: oneLine(reason) })),
      citations_dropped: distinct.length - usable.length + reports.reduce((sum, { dropped = 0 }) => sum + dropped, 0),
    },
  };
}

/** Warnings about voices that are not as independent as their names suggest. */
function overlaps(voices: CallSuccess<unknown>[]): string[] {
  const models = new Set(voices.map(({ model, answeredBy, provider }) => model ?? answeredBy ?? provider));
  if (voices.length > 1 && models.size === 1)
    return [`Every voice was ${[...models][0]}: this is one model arguing with itself.`];
  return [...new Set(voices.flatMap(({ family }) => family ?? []))].flatMap((family) => {
    const seats = voices.filter((voice) => voice.family === family).map(({ provider }) => provider);
    return seats.length > 1
      ? [`${seats.join(' and ')} are all ${family} models, so their agreement counts for less.`]
      : [];
  });
}

/** The result of a debate, in the shape of the `e3d_debate` tool. */
export function debateResult(job: Job, request: DebateRequest, record: DebateRecord) {
  const verdict = verdictOf(request, record, job);
  const turns = answered(record.rounds.flat());
  const calls = [...turns, ...answered(record.syntheses)];
  const voices = [...new Map(turns.map((call) => [call.provider, call])).values()];
  const overlap = overlaps(voices);
  const [synthesis] = answered(record.syntheses);
  const [firstTry] = record.syntheses;
  const chosen = request.synthesizers[0] as string;
  const why = firstTry?.provider === chosen && !firstTry.ok ? firstTry.reason : 'it was lost earlier in the debate';
  const fallback =
    synthesis && synthesis.provider !== chosen ? { from: chosen, to: synthesis.provider, reason: why } : undefined;
  const search = searchSummary(job, request, turns);
  const { totals } = jobTally(job);
  const standIns = new Set(
    calls.flatMap(({ provider, answeredBy }) =>
      answeredBy ? [`${provider} was out of quota, so ${answeredBy} answered for it.`] : [],
    ),
  );
  const remaining = request.seats.length - verdict.seats_unavailable.length;
  return {
    debate_id: job.id,
    ...verdict,
    mode: request.mode,
    providers: request.seats,
    rounds_requested: request.rounds,
    rounds_ran: record.rounds.length,
    converged: hasConverged(record.rounds),
    selection: request.selection,
    selection_note: request.selectionNote,
    synthesizer: synthesis?.provider ?? chosen,
    synthesizer_fallback: fallback,
    independent: voices.length >= 2 && overlap.length === 0,
    warnings: [
      verdict.consensus_note,
      fallback && `${fallback.to} wrote the synthesis in place of ${fallback.from} (${fallback.reason}).`,
      ...standIns,
      ...overlap,
      ...search.flags.unavailable.map(
        ({ provider, reason }) => `For ${provider}, web search was unavailable (${reason}), so it answered without.`,
      ),
    ].filter((warning) => warning !== undefined),
    families: Object.fromEntries(voices.map(({ provider, family }) => [provider, family ?? 'unknown'])),
    models: [...new Map(calls.map((call) => [call.provider, call.model]))].map(([provider, model]) => {
      const hint = (isSampling(provider) && parseProviderSpec(provider)?.model) || null;
      return { provider, model, hint, calls: calls.filter((call) => call.provider === provider).length };
    }),
    usage: {
      model_calls: totals.calls,
      est_input_tokens: totals.input_tokens,
      est_output_tokens: totals.output_tokens,
      searches: totals.searches,
      estimate: totals.estimated_calls > 0,
      usd: totals.usd,
      unknown_price_calls: totals.unknown_price_calls,
      input_tokens_by_round: record.rounds.map((round) => tokensSent(answered(round))),
    },
    budget: budgetOf(job.home, job.access.profile),
    web_search: search,
    seats_requested: request.seats.length,
    seats_answered: remaining,
    flags: {
      synthesizer_fallback: fallback !== undefined,
      seats_lost: verdict.seats_unavailable.length > 0,
      fewer_than_3_seats: remaining < 3,
    },
    transcript_path: `${request.outDir}/transcript.md`,
  };
}

export type DebateResult = ReturnType<typeof debateResult>;

export interface SpokenTurn {
  round: number;
  provider: string;
  text: string;
}

/** Every answer, with the seats' names restored. */
export function spokenTurns(job: Job, request: DebateRequest, record: DebateRecord): SpokenTurn[] {
  return record.rounds.flatMap((calls, index) =>
    answered(calls).map(({ provider, reply }) => ({
      round: index + 1,
      provider,
      text: restoreNames(job.read(reply), request.labels).trim(),
    })),
  );
}
