import type { Command } from 'commander';
import { DETACH, runs } from './declare.ts';

const FOCUS = ['--focus <focus>', 'default or revenue: what candidates are ranked by'] as const;
const ACTOR = ['--actor <name>', 'who the ideas and decisions are recorded under'] as const;

export function fleetCommands(pilot: Command): void {
  const fleet = pilot
    .command('fleet')
    .description('Work on the repositories that a fleet file lists (default: ~/e3d-fleet.json)');
  const batch = (name: string, description: string): Command =>
    fleet
      .command(`${name} [repos.json]`, { isDefault: name === 'run' })
      .description(description)
      .option('--parallel <n>', 'repositories at once (default: 4)')
      .option(...DETACH);

  runs(
    batch('run', 'Do "run --stage all" in each repository. The word "run" may be left out')
      .option(...FOCUS)
      .option(...ACTOR),
    'fleetRun',
  );
  runs(
    batch('implement-approved', 'Do "ideas implement-approved" in each repository').option(...ACTOR),
    'fleetImplementAll',
  );
  runs(batch('sync', 'Do "ideas sync" in each repository'), 'fleetSyncAll');
}
