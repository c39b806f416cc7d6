import { existsSync } from 'node:fs';
import { allowedRepositories, listedRepositories } from '../app/allowlist.ts';
import type { CallerContext } from '../app/caller.ts';
import { type Check, doctor } from '../app/doctor.ts';
import { panelFor } from '../app/panel.ts';
import { rootMessage } from '../core/errors.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import type { Env } from '../core/setting.ts';
import { count } from '../core/text.ts';
import { doorOf } from './http-guards.ts';

type Finding = [Check['status'], string];

/** The machine's checks, and then the server's own. `bind` is the host of `--http`, if that was given. `more` are added, or replace those of the same name. */
export async function examineServer(context: CallerContext, env: Env, bind?: string, more: Check[] = []) {
  const editorChecks: Record<string, () => Promise<Finding>> = {
    async repositories() {
      const absent = listedRepositories(context).find((path) => !existsSync(path));
      if (absent)
        return ['warn', `${mcpSettings.repos.name} names ${absent}, which does not exist. Put ":" between paths.`];
      const allowed = await allowedRepositories(context, []);
      return ['ok', [...allowed, "the editor's workspace folders"].join(', ')];
    },
    async approval() {
      const { name, read } = mcpSettings.allowApproval;
      return [
        'ok',
        read(env) ? "in the editor's own prompt" : `at the command line only; ${name}=1 lets the editor ask`,
      ];
    },
  };
  const own: typeof editorChecks = {
    debate: () =>
      panelFor(context).then(
        ({ seats }): Finding => ['ok', seats.join(', ')],
        (error): Finding =>
          bind
            ? ['fail', rootMessage(error)]
            : ['warn', `${rootMessage(error)} An editor that lends its own models needs none.`],
      ),
    ...(bind === undefined && editorChecks),
    async http() {
      const { secrets } = doorOf(env, bind ?? 'localhost');
      return ['ok', secrets.length > 0 ? count(secrets.length, 'token') : 'no tokens, so --http serves loopback only'];
    },
  };
  const [machine, ...server] = await Promise.all([
    doctor(context, {}),
    ...Object.entries(own).map(async ([name, check]): Promise<Check> => {
      const [status, detail] = await check().catch((error): Finding => ['fail', rootMessage(error)]);
      return { name, status, detail };
    }),
  ]);
  const checks = [
    ...machine.checks,
    ...server.filter(({ name }) => !more.some((other) => other.name === name)),
    ...more,
  ];
  return { ok: checks.every(({ status }) => status !== 'fail'), checks };
}
