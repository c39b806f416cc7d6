import prettyBytes from 'pretty-bytes';
import type { ContextFor } from '../app/caller.ts';
import type { Context } from '../app/context.ts';
import type { Check } from '../app/doctor.ts';
import { exportOutbox, outboxStatus, ruleOnDead } from '../app/hosted-outbox.ts';
import { takesRuns } from '../app/hosted-runs.ts';
import { checkSeats } from '../app/hosted-terms.ts';
import { report, table } from '../cli/output.ts';
import { rootMessage } from '../core/errors.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import type { Env } from '../core/setting.ts';
import { count } from '../core/text.ts';
import { openHost, operatorContext } from './setup.ts';

export interface OutboxOptions {
  json?: boolean;
  outboxExport?: string;
  outboxRetryDead?: string;
  outboxWriteOff?: string;
}

export async function outboxCommand(context: Context, options: OutboxOptions): Promise<void> {
  const { outboxExport: file, outboxRetryDead, outboxWriteOff } = options;
  const id = outboxRetryDead ?? outboxWriteOff;
  if (file !== undefined) {
    report(
      options,
      { file, records: exportOutbox(context, file) },
      ({ records }) => `Wrote ${count(records, 'record')} to ${file}.`,
    );
  } else if (id !== undefined) {
    const result = await ruleOnDead(context, id, outboxRetryDead === undefined ? 'write-off' : 'retry');
    report(
      options,
      result,
      ({ state, reason }) => `${id} is ${state.replace('_', ' ')}${reason ? ` (${reason})` : ''}.`,
    );
    if (result.state === 'dead') process.exitCode = 1;
  } else {
    report(options, outboxStatus(context), ({ pending, dead, records }) => {
      const rows = records.map((row) => [
        row.record_id,
        row.call,
        row.state,
        `${row.age_sec} s old`,
        count(row.attempts, 'attempt'),
      ]);
      return `${pending} pending, ${dead} dead\n${table(rows)}`.trim();
    });
  }
}

/** What hosting adds to `--doctor`. A check replaces the server's own of the same name. */
export async function examineHosting(contextFor: ContextFor, env: Env): Promise<Check[]> {
  const check = (name: string, isWell: boolean, detail: string): Check => ({
    name,
    status: isWell ? 'ok' : 'fail',
    detail,
  });
  let host: ReturnType<typeof openHost>;
  try {
    host = openHost(contextFor, env);
  } catch (error) {
    return [check('billing', false, rootMessage(error))];
  }
  if (!host) return [];
  await host.checkHealth();
  await host.shelf.tend();
  const { url, runPort, runsBytes } = hostedSettings;
  const [{ pending, dead, isFull }, { bytes, debates }] = [host.outbox, host.shelf];
  const seats = await checkSeats(operatorContext(contextFor)).catch((error: Error) => error);
  const port = runPort.read(env);
  const waits = takesRuns(host) ? '' : ', once the service advertises finalize, fetch and authorize-run';
  return [
    check('debate', Array.isArray(seats), Array.isArray(seats) ? seats.join(', ') : rootMessage(seats)),
    check('http', true, 'the billing service checks keys'),
    check(
      'billing',
      !host.trouble,
      host.trouble ?? `${url.read(env)}, features: ${host.features.join(', ') || 'none'}`,
    ),
    check('outbox', !isFull, `${pending} pending, ${dead} dead`),
    check(
      'run store',
      bytes < runsBytes.read(env),
      `${count(debates, 'debate')}, ${prettyBytes(bytes)} of ${prettyBytes(runsBytes.read(env))}`,
    ),
    check('run listener', true, port === undefined ? 'off' : `127.0.0.1:${port}${waits}`),
  ];
}
