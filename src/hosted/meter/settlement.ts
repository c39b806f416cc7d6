import type { Settlement } from '../../core/hosted/order.ts';
import { STORED } from '../../core/hosted/protocol.ts';
import { plain } from '../../core/text.ts';
import type { DebateOutcome } from '../../debates/close.ts';
import type { DebateResult } from '../../debates/result.ts';
import type { Job } from '../../jobs/job.ts';
import { readIfPresent } from '../../system/files.ts';
import type { OrderFile } from './order-file.ts';
import { usageOf } from './usage.ts';

const ANSWER_CHARS = 16_000;
const POSITION_CHARS = 2000;

/** A database may refuse a NUL or half a surrogate pair, and a customer must not be able to make a settlement dead. */
const storable = (text: string, most?: number): string => plain(text.slice(0, most)).replace(/\p{Cs}/gu, '\ufffd');

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

export function resultOf({ final_answer, consensus, dissent, positions, models }: DebateResult) {
  return {
    final_answer: storable(final_answer, ANSWER_CHARS),
    consensus,
    dissent: storable(dissent.summary, ANSWER_CHARS),
    positions: positions.map(({ provider, text }) => ({
      provider,
      model: models.find((model) => model.provider === provider)?.model ?? null,
      position: storable(text, POSITION_CHARS),
    })),
  };
}

/** Adds as many whole sections of the transcript as the service takes. */
function withTranscript(body: object, whole: string): object {
  let room = Math.min(STORED.transcriptBytes, STORED.bytes - bytesOf({ ...body, transcript: '', truncated: false }));
  const sections = storable(whole).split(/^(?=## )/m);
  const kept = sections.filter((section) => {
    room -= bytesOf(section);
    return room >= 0;
  });
  return { ...body, transcript: kept.join(''), truncated: kept.length < sections.length };
}

function settlementFor(file: OrderFile, debate: Job, reservation_id: string): Settlement {
  const { via, wish, finalizes, debateId: debate_id } = file.order;
  const providers = file.get('panel').used;
  const { rows, models, actual } = usageOf(debate, providers);
  const ending = debate.outcome<DebateOutcome>();
  if (!ending) throw new Error(`${debate.id} has not ended`);
  const verdict = ending.state === 'succeeded' ? ending.result?.summary : undefined;
  // Whoever started a debate may ask the service about it later, so that is finalized even when nothing ran.
  if (!verdict && actual.calls === 0 && via === 'e3d_debate')
    return { call: 'release', body: { reservation_id, reason: 'nothing_ran' } };

  const started_at = debate.record.created_at;
  const duration_ms = Math.max(0, Date.parse(ending.finished_at) - Date.parse(started_at));
  const outcome = verdict ? 'ok' : ending.result?.timedOut ? 'timeout' : 'error';
  const settled = { reservation_id, actual, models, outcome, duration_ms };
  const usage = file.get('quote').limits && rows.length > 0 ? { reservation_id, debate_id, rows } : undefined;
  if (!finalizes) return { call: 'settle', body: settled, usage };
  const body = {
    ...{ ...settled, debate_id, providers, started_at },
    source: via === 'web' ? 'web' : 'connector',
    question: storable(wish.question, STORED.questionChars),
    rounds: verdict?.rounds_ran ?? wish.rounds,
    result: verdict ? resultOf(verdict) : null,
    finished_at: new Date(Date.parse(started_at) + duration_ms).toISOString(),
  };
  const transcript = (verdict && readIfPresent(debate.path('transcript.md'))) ?? '';
  return { call: 'finalize', body: withTranscript(body, transcript), usage };
}

/** The call that ends the order's hold, or null if it can have none. Its debate must have ended. */
export function owedFor(file: OrderFile): Settlement | null {
  const { debate, order } = file;
  const hold = file.find('hold');
  if (debate && hold) return settlementFor(file, debate, hold.reservationId);
  // The service is told that its run was not accepted, and keeps its own reservation.
  if (order.via === 'web') return null;
  if (hold) return { call: 'release', body: { reservation_id: hold.reservationId, reason: 'not_started' } };
  if (!file.has('reserving')) return null;
  return { call: 'release', body: { request_id: file.get('quote').requestId, reason: 'reserve_unanswered' } };
}
