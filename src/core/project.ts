/** A repository's top folder. */
export interface TopFolder {
  names: string[];
  /** Empty for a file that is not there. */
  read(name: string): Promise<string>;
}

/** By lockfile: the package manager, and the command that installs exactly what is locked. */
const LOCKFILES: Record<string, { runner: string; install: string }> = {
  'pnpm-lock.yaml': { runner: 'pnpm', install: 'pnpm install --frozen-lockfile' },
  'yarn.lock': { runner: 'yarn', install: 'yarn install --frozen-lockfile' },
  'bun.lock': { runner: 'bun', install: 'bun install --frozen-lockfile' },
  'bun.lockb': { runner: 'bun', install: 'bun install --frozen-lockfile' },
  'package-lock.json': { runner: 'npm', install: 'npm ci --prefer-offline --no-audit --no-fund' },
  'npm-shrinkwrap.json': { runner: 'npm', install: 'npm ci --prefer-offline --no-audit --no-fund' },
  'uv.lock': { runner: 'uv', install: 'uv sync --frozen' },
  'poetry.lock': { runner: 'poetry', install: 'poetry install --no-interaction' },
};

/** Setup runs again in a reused worktree only when one of these has changed. */
export const DEPENDENCY_FILES = [
  ...Object.keys(LOCKFILES),
  'package.json',
  'pyproject.toml',
  'requirements.txt',
  'Gemfile.lock',
  'composer.lock',
];

const NODE_RUNNERS = ['pnpm', 'yarn', 'bun', 'npm'];
const PYTHON_RUNNERS = ['uv', 'poetry'];

function managerIn(names: string[], runners: string[]): { runner: string; install: string } | undefined {
  return Object.entries(LOCKFILES).find(([file, { runner }]) => runners.includes(runner) && names.includes(file))?.[1];
}

async function manifestOf(folder: TopFolder): Promise<Record<string, Record<string, string> | undefined>> {
  try {
    return JSON.parse((await folder.read('package.json')).trim()) ?? {};
  } catch {
    return {};
  }
}

export async function detectSetup(folder: TopFolder): Promise<string> {
  const { dependencies, devDependencies } = await manifestOf(folder);
  const needsPackages = Object.keys({ ...dependencies, ...devDependencies }).length > 0;
  const node =
    managerIn(folder.names, NODE_RUNNERS)?.install ??
    (needsPackages && 'npm install --no-package-lock --no-audit --no-fund');
  return [node, managerIn(folder.names, PYTHON_RUNNERS)?.install].filter(Boolean).join(' && ');
}

/** The command that checks the project, or none when there is no sign of one. */
export async function detectVerify(folder: TopFolder): Promise<string[]> {
  const { names } = folder;
  const { scripts = {} } = await manifestOf(folder);
  const runner = managerIn(names, NODE_RUNNERS)?.runner ?? 'npm';
  if (scripts.verify) return [`${runner} run verify`];
  if (scripts.test && !scripts.test.includes('no test specified'))
    return [runner === 'bun' ? 'bun run test' : `${runner} test`];

  const makefile = await folder.read('Makefile');
  const target = ['verify', 'test'].find((name) => new RegExp(`^${name}\\s*:(?!=)`, 'm').test(makefile));
  if (target) return [`make ${target}`];

  if (['pyproject.toml', 'requirements.txt', 'pytest.ini', 'setup.py'].some((name) => names.includes(name))) {
    const manager = managerIn(names, PYTHON_RUNNERS);
    return [manager ? `${manager.runner} run pytest` : 'python3 -m pytest'];
  }
  if (names.includes('Cargo.toml')) return ['cargo test'];
  return names.includes('go.mod') ? ['go test ./...'] : [];
}
