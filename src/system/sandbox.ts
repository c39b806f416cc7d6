import { existsSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { rootMessage, UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { pipelineSettings, spendSettings } from '../core/settings.ts';
import { oneLine } from '../core/text.ts';
import { builtFile } from './installation.ts';
import { obtainTool, runBriefly, type Tool, toolCache, userCache, userHome } from './programs.ts';

const ISOLATION = ['--dev', '/dev', '--proc', '/proc', '--unshare-pid', '--die-with-parent', '--cap-drop', 'ALL'];

export const bubblewrap: Tool = {
  name: 'bwrap',
  setting: pipelineSettings.bwrapBin,
  folder: 'bubblewrap',
  condaPackage: 'bubblewrap',
  suits: async () => true,
};

/** Why this copy of bubblewrap cannot confine anything here, or undefined when it can. */
export async function sandboxProblem(bwrap: string, env: Env): Promise<string | undefined> {
  const { failed, stderr } = await runBriefly([bwrap, '--ro-bind', '/', '/', ...ISOLATION, '/bin/sh', '-c', ':'], env);
  return failed ? `bubblewrap does not work here (${oneLine(stderr)})` : undefined;
}

/** The sandbox program for a job that will run an agent's code, or null when the job may go without. */
export async function chooseSandbox(env: Env, say: (message: string) => void): Promise<string | null> {
  const mode = pipelineSettings.sandbox.read(env);
  if (mode === 'off') return null;
  try {
    if (process.platform !== 'linux') throw new Error('the sandbox needs Linux');
    const bwrap = await obtainTool(bubblewrap, env, say);
    const problem = await sandboxProblem(bwrap, env);
    if (problem) throw new Error(problem);
    return bwrap;
  } catch (error) {
    const cause = `There is no sandbox: ${rootMessage(error).replace(/\.$/, '')}.`;
    if (mode === 'on' || spendSettings.scheduled.read(env)) {
      throw new UserError(`${cause} Set E3D_PILOT_SANDBOX=off to run agents' code unconfined.`);
    }
    say(`${cause} Agents' code will run unconfined, with your permissions.`);
    return null;
  }
}

/** The bounds within which one job's agents work. */
export interface Sandbox {
  bwrap: string | null;
  worktree: string;
  /** The user's checkout and git folder, named because they may lie inside the writable temp folder. */
  readOnly: string[];
  /** Our home folder and key files. */
  hidden: string[];
}

export interface Confinement {
  env: Env;
  /** Whether the worktree may change. */
  edit: boolean;
  /** Paths inside hidden folders that the program needs to read. */
  readable?: string[];
  /** More paths that it may write, such as a CLI's own state. */
  writable?: string[];
  /** True for a provider's own program, which needs the models' logins. */
  keepLogins?: boolean;
  /** Paths inside the worktree that look empty to the program. */
  masked?: string[];
}

const PACKAGE_CACHES = [
  '.npm',
  '.cargo/registry',
  '.cargo/git',
  '.m2/repository',
  '.gradle/caches',
  '.yarn/berry',
  '.bun/install/cache',
  '.local/share/pnpm/store',
  'go/pkg',
];
const LOGINS = [
  '.claude',
  '.claude.json',
  '.codex',
  '.gemini',
  '.grok',
  '.pi/agent',
  '.config/opencode',
  '.local/share/opencode',
  '.local/share/devin/credentials.toml',
  '.aws',
];
/** No model needs these, and with them an agent could merge its own work. */
const FORGE_LOGINS = ['.config/gh', '.config/tea', '.config/git/credentials', '.git-credentials'];
/** Whoever can talk to these can start a process outside the sandbox. */
const SERVICE_SOCKETS = ['/run/docker.sock', '/run/podman', '/run/dbus', '/run/systemd/private'];

function existing(paths: (string | undefined)[]): string[] {
  return [...new Set(paths.flatMap((path) => (path && existsSync(path) ? [realpathSync(path)] : [])))];
}

/** The real paths that make up a sandbox besides its worktree, for bubblewrap or for a vendor's own sandbox. */
export function boundsOf(sandbox: Sandbox, { env, writable = [], keepLogins }: Omit<Confinement, 'edit'>) {
  const inHome = (paths: string[]): string[] => paths.map((path) => join(userHome(env), path));
  const session = env.XDG_RUNTIME_DIR
    ? ['bus', 'systemd', 'docker.sock', 'podman'].map((name) => `${env.XDG_RUNTIME_DIR}/${name}`)
    : [];
  const movedLogins = [
    ...[env.CODEX_HOME, env.CLAUDE_CONFIG_DIR, env.GROK_HOME, env.PI_CODING_AGENT_DIR],
    env.GEMINI_CLI_HOME && join(env.GEMINI_CLI_HOME, '.gemini'),
    ...['opencode', 'devin/credentials.toml'].map((path) => env.XDG_DATA_HOME && join(env.XDG_DATA_HOME, path)),
  ];
  const forgeLogins = [
    ...inHome(FORGE_LOGINS),
    env.GH_CONFIG_DIR,
    env.XDG_CONFIG_HOME && join(env.XDG_CONFIG_HOME, 'gh'),
  ];
  return {
    scratch: existing([
      '/tmp',
      '/var/tmp',
      env.TMPDIR,
      userCache(env),
      env.npm_config_cache,
      ...inHome(PACKAGE_CACHES),
    ]),
    sockets: existing([...SERVICE_SOCKETS, ...session]),
    logins: existing([...forgeLogins, ...(keepLogins ? [] : [...inHome(LOGINS), ...movedLogins])]),
    granted: existing([...writable, ...(pipelineSettings.sandboxWritable.read(env)?.split(':') ?? [])]),
    // Programs that we later run unconfined must not be replaceable through a writable cache.
    readOnly: existing([...sandbox.readOnly, toolCache(env), builtFile('.'), ...inHome(['.npm/_npx'])]),
    hidden: existing(sandbox.hidden),
  };
}

const isFolder = (path: string): boolean => statSync(path).isDirectory();
const mount = (flag: string, paths: string[]): string[] => existing(paths).flatMap((path) => [flag, path, path]);
const hide = (paths: string[]): string[] =>
  existing(paths).flatMap((path) => (isFolder(path) ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path]));

/** The command line that runs `argv` inside the sandbox. Later mounts cover earlier ones. */
export function confine(sandbox: Sandbox, argv: string[], confinement: Confinement): string[] {
  if (!sandbox.bwrap) return argv;
  const { edit, readable = [], writable = [], masked = [] } = confinement;
  const { scratch, sockets, logins, granted, readOnly, hidden } = boundsOf(sandbox, confinement);
  const { worktree } = sandbox;
  return [
    sandbox.bwrap,
    ...['--ro-bind', '/', '/', ...ISOLATION],
    ...mount('--bind', scratch),
    ...hide([...sockets, ...logins]),
    ...mount('--bind', granted),
    ...mount('--ro-bind', readOnly),
    // Git LFS writes there even for `git status`, so it gets a folder that is thrown away.
    ...hide(sandbox.readOnly.map((path) => join(path, 'lfs')).filter((path) => existsSync(join(path, '../HEAD')))),
    ...hide(hidden),
    ...mount(
      '--bind',
      writable.filter((path) => sandbox.hidden.some((folder) => path.startsWith(`${folder}/`))),
    ),
    ...mount('--ro-bind', readable),
    ...mount(edit ? '--bind' : '--ro-bind', [worktree]),
    ...mount('--ro-bind', [join(worktree, '.git')]),
    ...hide(masked),
    ...existing([...hidden, ...masked]).flatMap((path) => (isFolder(path) ? ['--remount-ro', path] : [])),
    ...['--chdir', worktree, '--', ...argv],
  ];
}
