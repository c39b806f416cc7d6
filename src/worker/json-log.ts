import { format } from 'node:util';
import type { LogEntry } from '@temporalio/worker';
import { rootMessage } from '../core/errors.ts';
import { oneLine } from '../core/text.ts';
import { news } from '../system/news.ts';

type Level = 'info' | 'warn' | 'error';
export type Log = (level: Level, message: string, fields?: Record<string, unknown>) => void;

/** Makes all that this process prints one JSON object a line, on standard output, and logs the work that it does. */
export function startJsonLog(host: string, redact: (text: string) => string): Log {
  const clean = (_: string, part: unknown): unknown => (typeof part === 'string' ? oneLine(redact(part), 2000) : part);
  const log: Log = (level, message, fields) => {
    const line = { time: new Date().toISOString(), level, host, message, ...fields };
    process.stdout.write(`${JSON.stringify(line, clean)}\n`);
  };
  // Only an error's message: its other fields may hold a whole request, and so a prompt.
  const printer =
    (level: Level) =>
    (...parts: unknown[]): void =>
      log(level, format(...parts.map((part) => (part instanceof Error ? rootMessage(part) : part))));
  Object.assign(console, {
    log: printer('info'),
    info: printer('info'),
    warn: printer('warn'),
    error: printer('error'),
  });
  process.on('warning', printer('warn'));
  process.on('uncaughtException', (error) => {
    printer('error')(error);
    process.exit(1);
  });

  news.on('usage', ({ settled, job, stage, provider, model, calls, input_tokens, output_tokens, usd }) => {
    if (settled) log('info', 'call ended', { job, stage, provider, model, calls, input_tokens, output_tokens, usd });
  });
  // A reason may quote a model, so it stays in the job's outcome.
  news.on('ending', ({ id, record }, { state }) =>
    log('info', 'job ended', { job: id, kind: record.kind, state, repo: record.repo }),
  );
  news.on('guest', (kind, about) => log('info', `${kind} taken`, { [kind === 'call' ? 'provider' : 'verb']: about }));
  return log;
}

/** Temporal's own entries. Why a step or a job failed may quote a prompt, so only the failure's type is kept. */
export function temporalEntry(log: Log, { level, message, meta = {} }: LogEntry): void {
  // The worker for other hosts' steps has none by design.
  if (message.startsWith('No workflows registered')) return;
  const error = /^(Activity|Workflow) failed/.test(message) ? meta.error?.type : meta.error && rootMessage(meta.error);
  log(level === 'ERROR' ? 'error' : 'warn', message, { workflow: meta.workflowId, activity: meta.activityType, error });
}
