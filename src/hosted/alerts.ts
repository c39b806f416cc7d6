import { rootMessage } from '../core/errors.ts';
import { type Denial, Denied } from '../core/hosted/errors.ts';
import { oneLine } from '../core/text.ts';

const QUIET_MS = 60_000;
let last = { line: '', at: 0 };

/** An outage refuses every request for the same reason, which is logged once a minute. */
export function logAlert({ code, alert }: Denial): void {
  const line = `alert: ${code}: ${oneLine(alert ?? '', 600)}`;
  if (!alert || (line === last.line && Date.now() - last.at < QUIET_MS)) return;
  last = { line, at: Date.now() };
  console.error(`${new Date().toISOString()} ${line}`);
}

/** Any other failure is the operator's business, and the customer hears only that there was one. */
export function denialFor(error: unknown): Denial {
  const denial: Denial =
    error instanceof Denied ? error.denial : { code: 'service_unavailable', alert: rootMessage(error) };
  logAlert(denial);
  return denial;
}
