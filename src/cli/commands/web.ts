import type { Command } from 'commander';
import { runs } from './declare.ts';

export function webCommands(pilot: Command): void {
  runs(pilot.command('web').description('Serve the dashboard, to review and decide in a browser'), 'web')
    .option(
      '--repo <path>',
      'a repository to show; repeat it for more (default: the enclosing one)',
      (path: string, earlier: string[] = []) => [...earlier, path],
    )
    .option('--fleet <file>', "a fleet file: its repositories, and the fleet's own ideas")
    .option('--port <n>', 'the port on 127.0.0.1; 0 takes any free one (default: 4173)');
}
