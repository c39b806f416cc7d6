import { fileURLToPath } from 'node:url';
import type { ModelsReport } from '../app/routing.ts';
import { pickRoutes } from '../core/plans/pick-routes.ts';
import { TIERS } from '../core/plans/routing.ts';

/** The part of Pi's extension interface that is used here. */
interface PiContext {
  cwd: string;
  ui: {
    notify(message: string, level: 'info' | 'error'): void;
    select(title: string, options: string[]): Promise<string | undefined>;
  };
}

interface Pi {
  registerCommand(
    name: string,
    command: { description: string; handler(args: string, context: PiContext): Promise<void> },
  ): void;
  exec(
    command: string,
    args: string[],
    options: { cwd: string },
  ): Promise<{ stdout: string; stderr: string; code: number }>;
}

const PILOT = fileURLToPath(new URL('e3d-pilot.cjs', import.meta.url));

/** Maps Pi's `/autopilot*` commands onto `e3d-pilot autopilot`. Runs are detached, so they outlive Pi's session. */
export default function autopilotExtension(pi: Pi): void {
  const exec = ({ cwd }: PiContext, args: string[]) => pi.exec('node', [PILOT, 'autopilot', ...args], { cwd });

  async function relay(context: PiContext, args: string[]): Promise<void> {
    const { stdout, stderr, code } = await exec(context, args);
    context.ui.notify(`${stderr}${args.includes('--detach') ? '' : stdout}`.trim(), code === 0 ? 'info' : 'error');
  }

  async function chooseModels(context: PiContext): Promise<void> {
    const { stdout, code } = await exec(context, ['models', '--json']);
    const shown: ModelsReport | undefined = code === 0 ? JSON.parse(stdout) : undefined;
    if (!shown?.tiers) return relay(context, ['models']);
    const routes = await pickRoutes(shown.available, shown.tiers, (title, options) =>
      context.ui.select(title, options),
    );
    if (!routes) return context.ui.notify('Cancelled. Nothing was changed.', 'info');
    const flag = (tier: (typeof TIERS)[number]): string =>
      `--${tier}=${[routes[tier].primary, routes[tier].thinkingLevel].filter(Boolean).join('@')}`;
    return relay(context, ['models', ...TIERS.map(flag)]);
  }

  const commands: Record<string, [string, (args: string, context: PiContext) => Promise<void>]> = {
    autopilot: [
      'Turn a goal into verified commits',
      (goal, context) => relay(context, ['run', '--detach', '--', goal]),
    ],
    'autopilot-status': ["Show the run's tasks", (_, context) => relay(context, ['status'])],
    'autopilot-pause': ['Finish the attempts under way, and start no more', (_, context) => relay(context, ['pause'])],
    'autopilot-resume': [
      'Go on with the run; --auto-wait also waits out quotas',
      (flags, context) => relay(context, ['resume', '--detach', ...flags.split(/\s+/).filter(Boolean)]),
    ],
    'autopilot-stop': ['Stop now, and save unfinished edits', (_, context) => relay(context, ['stop'])],
    'autopilot-models': ['Choose a model for each tier', (_, context) => chooseModels(context)],
  };
  for (const [name, [description, handler]] of Object.entries(commands))
    pi.registerCommand(name, { description, handler });
}
