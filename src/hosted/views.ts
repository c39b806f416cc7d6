import type { Report } from '../app/hosted-reports.ts';
import { progressLine } from '../core/mcp/progress.ts';
import { POLL_SECONDS } from '../mcp/tools/debates.ts';

const REASONS = {
  ok: null,
  error: 'it reached no verdict, or billing could not store one',
  timeout: 'it ran out of time',
};

export function statusOf({ debate, progress }: Report) {
  const { debate_id, status, outcome, created_at, finished_at } = debate;
  return {
    ...{ debate_id, status, outcome, created_at },
    reason: outcome && REASONS[outcome],
    finished_at: finished_at ?? null,
    poll_after_sec: status === 'queued' || status === 'running' ? POLL_SECONDS : null,
    progress: progress && { step: progress.step, message: progressLine({ ...progress.last, detail: undefined }) },
  };
}

/** Of a debate from the service, only what it stores is known. What the operator paid is never shown. */
export function usageOf({ summary, debate: { usage } }: Report) {
  const stored = usage && { ...usage, model_calls: usage.calls, searches: 0, estimate: true };
  return summary?.usage ?? stored ?? null;
}

export function resultOf(report: Report) {
  const { debate, summary, source, panel } = report;
  const { result, providers, rounds, truncated } = debate;
  return {
    ...{ ...statusOf(report), providers, rounds, truncated, source, panel },
    final_answer: result?.final_answer ?? null,
    consensus: result?.consensus ?? null,
    dissent: result?.dissent ?? null,
    positions: result?.positions.map((position) => ({ ...position, model: position.model ?? null })) ?? [],
    warnings: warningsOf(report),
    usage: usageOf(report),
    credits_charged: debate.credits_charged ?? null,
    web_search: summary?.web_search,
    transcript: debate.transcript ?? undefined,
  };
}

export function warningsOf({ summary, panel }: Report): string[] {
  const dropped = panel?.dropped.length ? [`Left out of the panel as unavailable: ${panel.dropped.join(', ')}.`] : [];
  return [...dropped, ...(summary?.warnings ?? [])];
}
