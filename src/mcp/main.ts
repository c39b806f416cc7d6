import { callerContexts } from '../app/caller.ts';
import { createContext, loadClient } from '../app/context.ts';
import { print, report, say, table } from '../cli/output.ts';
import { rootMessage, UserError } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import type { Env, Setting } from '../core/setting.ts';
import { oneLine } from '../core/text.ts';
import type { OutboxOptions } from '../hosted/operator.ts';
import { type ClientName, clientConfig } from './client-config.ts';
import { PRINCIPALS } from './tokens.ts';

export interface Options extends OutboxOptions {
  http?: boolean;
  host?: string;
  port?: string;
  doctor?: boolean;
  json?: boolean;
  printConfig?: ClientName;
  local?: boolean;
  trustConfig?: string;
}

const NEEDS = { host: 'http', port: 'http', json: 'doctor', local: 'printConfig' } as const;

/** Nothing of hosting is loaded unless one of these is set. */
const wantsHosting = (env: Env): boolean =>
  ['AUTH_URL', 'PRICING', 'AGENT', 'PANEL', 'RUN_PORT', 'RUN_TOKEN'].some((name) => env[`E3D_MCP_${name}`]);

/** A mistyped cap would be no cap at all. */
async function warnOfUnknownSettings(env: Env): Promise<void> {
  const outside = (names: string[], group: Record<string, Setting>): string[] =>
    names.filter((name) => !Object.values(group).some((setting) => setting.name === name));
  const given = Object.keys(env).filter((name) => name.startsWith('E3D_MCP_'));
  const others = outside(given, mcpSettings);
  if (others.length === 0) return;
  const { hostedSettings } = await import('../core/hosted/settings.ts');
  for (const name of outside(others, hostedSettings))
    say(`warning: ${oneLine(name)} is no setting, and is ignored. See docs/reference.md for its right name.`);
}

/** Returns whether the process has more to do. */
async function carryOut(options: Options): Promise<boolean> {
  if (Object.keys(options).some((flag) => flag.startsWith('outbox'))) {
    const { outboxCommand } = await import('../hosted/operator.ts');
    await outboxCommand(createContext(process.env, process.cwd(), say), options);
    return false;
  }
  for (const [flag, needed] of Object.entries(NEEDS)) {
    if (flag in options && !options[needed])
      throw new UserError(`--${flag} needs --${needed.replace('C', '-c')}. See e3d-mcp --help.`);
  }
  const { http, host = '127.0.0.1', port = '8787' } = options;
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) throw new UserError('--port must be a number from 0 to 65535.');
  const contextFor = callerContexts(process.env, process.cwd(), say);
  const settings = () => createContext(process.env, process.cwd(), say).env;
  await warnOfUnknownSettings(http || options.doctor ? settings() : process.env);

  if (options.printConfig) {
    const { config, file } = clientConfig(options.printConfig, options.local ?? false, process.env);
    print(JSON.stringify(config, null, 2));
    say(`Add this to ${file}.`);
  } else if (options.trustConfig !== undefined) {
    const { trustConfig } = await import('../app/caller-config.ts');
    const path = await trustConfig(createContext(process.env, process.cwd(), say), { repo: options.trustConfig });
    print(`Tools may use ${path} until it changes.`);
  } else if (options.doctor) {
    const { examineServer } = await import('./doctor.ts');
    const context = contextFor({ principal: PRINCIPALS.local, remote: http ?? false });
    const hosting = wantsHosting(settings()) ? await import('../hosted/operator.ts') : undefined;
    const more = await hosting?.examineHosting(contextFor, settings());
    const result = await examineServer(context, settings(), http ? host : undefined, more);
    report(options, result, ({ checks }) => table(checks.map(({ status, name, detail }) => [status, name, detail])));
    if (!result.ok) process.exitCode = 1;
  } else if (http) {
    const { serveHttp } = await import('./http.ts');
    const hosted = wantsHosting(settings()) ? await import('../hosted/serve.ts') : undefined;
    const hosting = await hosted?.startHosting(contextFor, settings());
    say(`e3d-mcp listening on ${await serveHttp(contextFor, settings(), host, Number(port), hosting)}`);
    // As a container's first process it would otherwise ignore this. Debates go on without it.
    process.once('SIGTERM', () => process.exit());
    return true;
  } else {
    const { serveStdio } = await import('./stdio.ts');
    await serveStdio(contextFor);
  }
  return false;
}

/** For the build, which keeps the compiled code of whatever has been loaded. */
export const loadAll = (): Promise<unknown> =>
  Promise.all([import('./stdio.ts'), import('./http.ts'), import('../hosted/serve.ts'), loadClient()]);

export async function main(options: Options): Promise<void> {
  try {
    if (await carryOut(options)) return;
  } catch (error) {
    say(`error: ${oneLine(rootMessage(error), 4000)}`);
    process.exitCode = 1;
  }
  // The connection to the engine would keep the process alive.
  process.stderr.write('', () => process.stdout.write('', () => process.exit()));
}
