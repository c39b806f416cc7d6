import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CallError, UserError } from '../../core/errors.ts';
import { providerEnvOf } from '../../core/secrets.ts';
import { type Env, optionalText, seconds, setting } from '../../core/setting.ts';
import { oneLine, plain } from '../../core/text.ts';
import { findProgram, runBriefly } from '../../system/programs.ts';
import { confine } from '../../system/sandbox.ts';
import { classifyFailure } from '../failures.ts';
import { keySettings, readKey } from '../keys.ts';
import { lastWords, runProvider } from '../process.ts';
import type { Answer, Provider } from '../provider.ts';
import { toolsOf } from '../tools.ts';
import type { CliCall, CliDescription, Invocation } from './description.ts';
import { followStream } from './follow.ts';
import { keepRefreshedTokens } from './login.ts';
import { prepareState } from './state.ts';

const isLoggedIn = <Event>(cli: CliDescription<Event>, env: Env): boolean =>
  cli.isLoggedIn?.(env) ?? existsSync(cli.loginFile(env));

/** Every key of the CLI's: read from its variable or file, or unset when the CLI must not have it. */
function keysOf<Event>(cli: CliDescription<Event>, env: Env, model?: string): Env {
  const given = cli.keysFor?.(env, model) ?? (isLoggedIn(cli, env) ? [] : cli.keys);
  return Object.fromEntries(cli.keys.map((name) => [name, given.includes(name) ? readKey(name, env) : undefined]));
}

function commandLine<Event>(cli: CliDescription<Event>, program: string, call: CliCall, launch: Invocation): string[] {
  const { sandbox, env, access, state } = call;
  const argv = [program, ...launch.args];
  if (!sandbox || cli.confines === 'commands') return argv;
  const hooks = (cli.repositoryHooks ?? []).filter((path) => existsSync(join(sandbox.worktree, path)));
  if (hooks.length > 0 && !sandbox.bwrap) {
    throw new CallError(
      'unavailable',
      `it would load the repository's ${hooks.join(' and ')}, which only the sandbox can prevent. Use another provider`,
    );
  }
  const edit = access === 'edit';
  return confine(sandbox, argv, {
    env,
    edit,
    writable: edit ? [state] : [state, cli.loginFile(env)],
    readable: [program, ...(launch.installedIn ?? []), ...Object.values(launch.links ?? {})],
    masked: hooks.map((path) => join(sandbox.worktree, path)),
  });
}

async function callCli<Event>(cli: CliDescription<Event>, program: string, call: CliCall): Promise<Answer> {
  const launch = cli.launch(call);
  const loginFile = cli.loginFile(call.env);
  prepareState(call, launch, loginFile);
  const stream = followStream(cli.stream, call);
  try {
    const finished = await runProvider(call, {
      argv: commandLine(cli, program, call, launch),
      env: { ...call.commandEnv, ...keysOf(cli, call.env, call.model), ...launch.env },
      input: launch.input ?? call.prompt,
      watch: stream.watch,
    });
    const events = stream.events();
    const answer = cli.stream.answer(events, finished, call);
    if (answer) return { ...answer, usage: cli.stream.usage(events), seconds: finished.seconds };
    const said = lastWords(call, finished.stderr);
    const crash = classifyFailure(said || `exited with status ${finished.exitCode} and no result`);
    // Once the agent is at work, the log may quote a file that it read.
    throw crash.kind === 'quota' && events.length > 0 ? new CallError('fatal', crash.message) : crash;
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    const failure = (error.kind === 'breaker' && stream.failure()) || error;
    failure.usage = cli.stream.usage(stream.events());
    throw failure;
  } finally {
    if (launch.login) keepRefreshedTokens(join(call.state, launch.login), loginFile);
  }
}

function settingsOf<Event>({ name, program, model, textTimeout }: CliDescription<Event>) {
  const prefix = name.toUpperCase().replaceAll('-', '_');
  const ownLimit = textTimeout ? `${textTimeout} for a text-only call, otherwise ` : '';
  return {
    bin: setting(
      `${prefix}_BIN`,
      optionalText.default(program),
      `The \`${program}\` program: a name on PATH, or a path.`,
    ),
    model: setting(
      `${prefix}_MODEL`,
      model ? optionalText.default(model) : optionalText,
      `The model, unless given as \`${name}:model\`.${model ? '' : " Default: the CLI's own choice."}`,
    ),
    timeout: setting(
      `${prefix}_TIMEOUT`,
      seconds.positive().optional(),
      `Seconds that a call to \`${name}\` may take. Default: ${ownLimit}the general limits.`,
    ),
  };
}

export function cliProvider<Event>(cli: CliDescription<Event>): Provider {
  const { name, family, access, keys, thinks, priceVendor, models, textTimeout } = cli;
  const { bin, model, timeout } = settingsOf(cli);
  const locate = (env: Env): string | undefined => findProgram(bin.read(env), env);
  const missing = (env: Env): string | undefined =>
    locate(env) ? cli.refusal?.(env) : `"${bin.read(env)}" is not on PATH. Install it, or set ${bin.name} to its path`;
  return {
    ...{ name, family, access, keys, thinks, priceVendor, missing },
    // A user who has set the model wants that one.
    aliases: (env) => (env[model.name] ? [] : (cli.aliases ?? [])),
    kind: 'cli',
    isInstalled: (env) => locate(env) !== undefined,
    settings: [bin, model, timeout, ...(cli.settings ?? []), ...keys.flatMap((key) => keySettings(key))],
    defaultModel: model.read,
    timeout: timeout.read,
    volunteers: (env) => !cli.optIn && isLoggedIn(cli, env),
    listModels:
      models &&
      (async (env) => {
        const program = locate(env);
        if (!program) throw new UserError(`Cannot list the models of ${name}: ${missing(env)}.`);
        const argv = [program, ...models.args];
        const { failed, stdout, stderr } = await runBriefly(
          argv,
          { ...providerEnvOf(env), ...keysOf(cli, env) },
          { cwd: '/' },
        );
        if (failed) throw new UserError(`"${argv.join(' ')}" failed: ${oneLine(stderr)}. Check that ${name} runs.`);
        return models.parse(plain(`${stdout}\n${stderr}`));
      }),
    async call(call) {
      const [program, problem] = [locate(call.env), missing(call.env)];
      if (!program || problem) throw new CallError('unavailable', problem ?? 'its program has vanished');
      if (cli.needsShell && call.access === 'edit' && !toolsOf(call).includes('bash'))
        throw new CallError(
          'unavailable',
          "it cannot work without a shell. Add bash to the task's allowedTools, or use another provider",
        );
      const ownLimit = call.access === 'text' && !timeout.read(call.env) && textTimeout;
      return callCli(cli, program, {
        ...call,
        // Several CLIs run a prompt that starts with "/" or "!" as a command, and have no switch for that.
        prompt: call.prompt.replace(/^\s*(?=[/!])/, 'Message: '),
        timeoutMs: ownLimit ? Math.min(call.timeoutMs, ownLimit * 1000) : call.timeoutMs,
        state: join(call.dir, 'state'),
      });
    },
  };
}
