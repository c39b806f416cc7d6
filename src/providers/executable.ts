import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CallError } from '../core/errors.ts';
import { providerEnvOf } from '../core/secrets.ts';
import type { Env } from '../core/setting.ts';
import { oneLine, tail } from '../core/text.ts';
import { writeWhole } from '../system/files.ts';
import { findProgram, runBriefly } from '../system/programs.ts';
import { confine } from '../system/sandbox.ts';
import { inputFile } from '../system/supervised.ts';
import { classifyFailure, resetTimeIn } from './failures.ts';
import { lastWords, runProvider } from './process.ts';
import type { Answer, Provider, ProviderCall } from './provider.ts';
import { toolsOf } from './tools.ts';

const PREFIX = 'e3d-provider-';
const UNAVAILABLE = 2;
const OUT_OF_QUOTA = 75;

export function executableNames(env: Env): string[] {
  const files = (env.PATH ?? '').split(':').flatMap((folder) => {
    try {
      return readdirSync(folder).filter((file) => file.startsWith(PREFIX));
    } catch {
      return [];
    }
  });
  return [...new Set(files)].sort().map((file) => file.slice(PREFIX.length));
}

async function callExecutable(program: string, call: ProviderCall): Promise<Answer> {
  const { env, sandbox, access, dir } = call;
  const argv = [program, inputFile(dir)];
  // The sandbox can only expose a file that exists.
  if (sandbox && !existsSync(inputFile(dir))) writeWhole(inputFile(dir), '');
  const { exitCode, stdout, stderr, seconds } = await runProvider(call, {
    argv: sandbox
      ? confine(sandbox, argv, { env, edit: access === 'edit', readable: [inputFile(dir), program], keepLogins: true })
      : argv,
    env: {
      ...providerEnvOf(env),
      E3D_PILOT_CHECK: undefined,
      E3D_PILOT_PROVIDER_MODE: access === 'edit' ? 'execute' : 'analysis',
      E3D_PILOT_STAGE: call.stage,
      E3D_PILOT_TASK: call.task,
      E3D_PILOT_TOOLS: call.tools && toolsOf(call).join(),
      E3D_PILOT_MODEL: call.model,
      E3D_PILOT_THINKING: call.thinking,
    },
  });
  if (exitCode === 0) return { text: stdout, seconds };
  const said = lastWords(call, stderr);
  if (exitCode === UNAVAILABLE) throw new CallError('unavailable', said || 'it reports that it is unavailable');
  if (exitCode === OUT_OF_QUOTA)
    throw new CallError('quota', said || 'out of quota', resetTimeIn(`${said}\n${tail(stdout, 2000)}`));
  // Only its exit status can say "quota": the text may be something that its agent merely read.
  const { kind } = classifyFailure(said);
  throw new CallError(kind === 'quota' ? 'fatal' : kind, `exited with status ${exitCode}${said && `: ${said}`}`);
}

/** The user's own provider, an `e3d-provider-<name>` program on PATH. */
export function executableProvider(name: string, env: Env): Provider | undefined {
  const file = `${PREFIX}${name}`;
  // Every call looks for one, and the full search pays an exception for each folder that lacks it.
  const folders = env.PATH?.split(':').filter((folder) => existsSync(join(folder, file)));
  const program = folders?.length ? findProgram(file, { PATH: folders.join(':') }) : undefined;
  if (!program) return undefined;
  return {
    name,
    kind: 'executable',
    family: null,
    access: ['text', 'read', 'edit'],
    settings: [],
    keys: [],
    thinks: true,
    defaultModel: () => undefined,
    missing: () => undefined,
    async probe(env) {
      const { failed, stderr } = await runBriefly(
        [program],
        { ...providerEnvOf(env), E3D_PILOT_CHECK: '1' },
        { cwd: dirname(program) },
      );
      return failed ? `${oneLine(stderr) || 'it reports that it is unavailable'}. Check ${program}` : undefined;
    },
    volunteers: () => true,
    call: (call) => callExecutable(program, call),
  };
}
