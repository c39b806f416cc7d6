import * as engine from '../../app/engine.ts';
import { UserError } from '../../core/errors.ts';
import { fields, report } from '../output.ts';
import type { Handler } from './handler.ts';

function render({ running, mode, address, ui_url, server_pid, worker_pid, home }: engine.EngineStatus): string {
  const stopped = server_pid || worker_pid ? 'partly running; the next command that needs it repairs it' : 'stopped';
  return fields({
    Engine: running ? `running (${mode})` : stopped,
    Address: address,
    UI: ui_url,
    Server: server_pid && `pid ${server_pid}`,
    Worker: worker_pid && `pid ${worker_pid}`,
    Home: home,
  });
}

export const engineStart: Handler = async (context, options) => report(options, await engine.start(context), render);
export const engineStop: Handler = async (context, options) => report(options, await engine.stop(context), render);
export const engineStatus: Handler = (context, options) => report(options, engine.status(context), render);
export const engineUi: Handler = async (context, options) =>
  report(options, { ui_url: await engine.uiAddress(context) }, ({ ui_url }) => ui_url);

export const engineLogs: Handler<{ lines?: string }> = (context, options) => {
  const { lines = '50' } = options;
  if (!/^[1-9]\d*$/.test(lines)) throw new UserError('--lines must be a whole number above 0.');
  report(options, engine.logs(context, Number(lines)), (logs) =>
    logs.flatMap(({ path, lines }) => [`==> ${path} <==`, ...lines]).join('\n'),
  );
};
