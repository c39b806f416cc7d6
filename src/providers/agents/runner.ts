import { CallError } from '../../core/errors.ts';
import { type Env, optionalText, type Setting, seconds, setting } from '../../core/setting.ts';
import { tail } from '../../core/text.ts';
import { jsonLines } from '../../system/line-reader.ts';
import { findProgram } from '../../system/programs.ts';
import { classifyFailure } from '../failures.ts';
import { runProvider } from '../process.ts';
import type { Answer, Provider, ProviderCall } from '../provider.ts';

/** What is particular to one agent CLI. */
export interface CliDescription<Event>
  extends Pick<Provider, 'name' | 'family' | 'access' | 'keys' | 'thinks' | 'priceVendor' | 'volunteers'> {
  program: string;
  model?: string;
  settings?: Setting[];
  launch(program: string, call: ProviderCall): { argv: string[]; env: Env };
  /** Judges the event stream, since exit codes mislead. Returns undefined when the stream has no ending. */
  read(events: Event[]): Answer | undefined;
}

export function cliProvider<Event>(cli: CliDescription<Event>): Provider {
  const prefix = cli.name.toUpperCase().replaceAll('-', '_');
  const bin = setting(`${prefix}_BIN`, optionalText.default(cli.program), 'The program.');
  const model = setting(
    `${prefix}_MODEL`,
    cli.model ? optionalText.default(cli.model) : optionalText,
    'The model, unless given as `name:model`.',
  );
  const timeout = setting(`${prefix}_TIMEOUT`, seconds.positive().optional(), 'Seconds that a call may take.');
  const notInstalled = (env: Env): string =>
    `"${bin.read(env)}" is not on PATH. Install it, or set ${bin.name} to its path`;
  return {
    ...cli,
    kind: 'cli',
    settings: [bin, model, timeout, ...(cli.settings ?? [])],
    defaultModel: model.read,
    timeout: timeout.read,
    missing: (env) => (findProgram(bin.read(env), env) ? undefined : notInstalled(env)),
    async call(call) {
      const program = findProgram(bin.read(call.env), call.env);
      if (!program) throw new CallError('unavailable', notInstalled(call.env));
      const { stdout, stderr, exitCode, seconds } = await runProvider(call, cli.launch(program, call));
      const answer = cli.read(jsonLines(stdout.split('\n')));
      if (!answer) throw classifyFailure(tail(stderr.trim(), 2000) || `exited with status ${exitCode} and no result`);
      return { ...answer, seconds };
    },
  };
}
