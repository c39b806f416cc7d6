import { accessSync, constants, existsSync } from 'node:fs';
import { rootMessage } from '../core/errors.ts';
import { pipelineSettings } from '../core/settings.ts';
import { Engine } from '../engine/engine.ts';
import { temporalTool } from '../engine/temporal-tool.ts';
import { stateFolder } from '../ledger/layout.ts';
import { installationOf } from '../operations/service.ts';
import { homePath } from '../system/home.ts';
import { findProgram, findTool, runBriefly } from '../system/programs.ts';
import { bubblewrap, sandboxProblem } from '../system/sandbox.ts';
import { signerIfPresent } from '../system/signer.ts';
import { validateConfig } from './config.ts';
import type { Context } from './context.ts';
import { status as engineStatus } from './engine.ts';
import { listIdeas } from './ideas.ts';
import { checkCanStart } from './new-job.ts';
import { listProviders } from './providers.ts';
import { type RepoOption, repositoryFor } from './repository.ts';
import { listSchedules } from './schedules.ts';

export interface Check {
  name: string;
  status: 'ok' | 'warn' | 'fail';
  detail: string;
}

type Finding = [Check['status'], string];

const atLeast = (version: string, least: string): boolean => version.localeCompare(least, 'en', { numeric: true }) >= 0;

function machineChecks(context: Context): Record<string, () => Promise<Finding>> {
  const { env } = context;
  return {
    node: async () =>
      atLeast(process.versions.node, '20.19')
        ? ['ok', process.version]
        : ['fail', `${process.version} is too old. Install Node 20.19 or later.`],
    async git() {
      const version = /\d+\.\d+(\.\d+)?/.exec((await runBriefly(['git', '--version'], env)).stdout ?? '')?.[0];
      return version && atLeast(version, '2.30')
        ? ['ok', version]
        : ['fail', `${version ?? 'Not found'}. Install git 2.30 or later.`];
    },
    async shell() {
      const missing = ['bash', 'ps'].filter((name) => !findProgram(name, env));
      return missing.length > 0 ? ['fail', `Install ${missing.join(' and ')}.`] : ['ok', 'bash and ps found'];
    },
    async home() {
      const home = homePath(env);
      if (existsSync(home)) accessSync(home, constants.W_OK);
      signerIfPresent(env);
      return ['ok', existsSync(home) ? home : `${home} will be made on first use`];
    },
    async settings() {
      checkCanStart(context, 1);
      return ['ok', 'valid'];
    },
    async temporal() {
      const { external } = new Engine(env);
      if (external) return context.session().then(() => ['ok', `external, at ${external}`]);
      const path = await findTool(temporalTool, env);
      return path ? ['ok', path] : ['warn', 'Not installed yet. "e3d-pilot engine start" installs it.'];
    },
    async engine() {
      const { running, address, ui_url } = engineStatus(context);
      return [
        'ok',
        running
          ? `running at ${address}${ui_url ? `, UI at ${ui_url}` : ''}`
          : 'stopped; it starts when a command needs it',
      ];
    },
    async service() {
      const installed = installationOf(new Engine(env));
      if (!installed && listSchedules(context).length > 0)
        return ['warn', 'Schedules will stop at the next reboot. Run "e3d-pilot engine install".'];
      if (!installed) return ['ok', 'not installed; only schedules need it'];
      const gone = [installed.file, ...installed.command.slice(0, 2)].find((path) => !existsSync(path));
      return gone ? ['fail', `${gone} is gone. Run "e3d-pilot engine install" again.`] : ['ok', installed.file];
    },
    async sandbox() {
      if (pipelineSettings.sandbox.read(env) === 'off')
        return ['warn', "E3D_PILOT_SANDBOX is off, so agents' code runs unconfined."];
      if (process.platform !== 'linux') return ['warn', "The sandbox needs Linux, so agents' code runs unconfined."];
      const path = await findTool(bubblewrap, env);
      if (!path)
        return [
          'warn',
          'bubblewrap is not installed. Install it, or the first implementation will if conda is present.',
        ];
      const problem = await sandboxProblem(path, env);
      return problem ? ['warn', problem] : ['ok', path];
    },
    async providers() {
      const names = (await listProviders(context)).filter(({ available }) => available).map(({ name }) => name);
      return names.length >= 2
        ? ['ok', names.join(', ')]
        : ['warn', `${names[0] ?? 'None'} available, and a debate needs two. See "e3d-pilot providers list".`];
    },
  };
}

function repositoryChecks(context: Context, root: string): Record<string, () => Promise<Finding>> {
  return {
    async config() {
      if (!existsSync(stateFolder(root))) return ['warn', `${root} is not set up. Run "e3d-pilot init" there.`];
      const { path, warnings } = await validateConfig(context, { repo: root });
      return warnings.length > 0 ? ['warn', warnings.join(' ')] : ['ok', path];
    },
    async ledger() {
      const warnings: string[] = [];
      const ideas = await listIdeas({ ...context, say: (message) => warnings.push(message) }, { repo: root });
      return warnings.length > 0 ? ['warn', warnings.join(' ')] : ['ok', `ideas: ${ideas.length}`];
    },
  };
}

/** Checks the machine, and the repository if there is one. It installs nothing and calls no model. */
export async function doctor(context: Context, options: RepoOption): Promise<{ ok: boolean; checks: Check[] }> {
  const repository = await repositoryFor(context, options).catch((error) =>
    options.repo ? Promise.reject(error) : undefined,
  );
  const all = { ...machineChecks(context), ...(repository && repositoryChecks(context, repository.root)) };
  const checks = await Promise.all(
    Object.entries(all).map(async ([name, check]): Promise<Check> => {
      const [status, detail] = await check().catch((error): Finding => ['fail', rootMessage(error)]);
      return { name, status, detail };
    }),
  );
  return { ok: checks.every(({ status }) => status !== 'fail'), checks };
}
