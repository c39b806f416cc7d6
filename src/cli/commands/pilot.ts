import addCompletion from '@bomb.sh/tab/commander';
import type { Command } from 'commander';
import type { HandlerName } from '../handlers/index.ts';
import { autopilotCommand } from './autopilot.ts';
import { debateCommand } from './debate.ts';
import { inRepo, rootCommand, runs } from './declare.ts';
import { discoveryCommands } from './discovery.ts';
import { fleetCommands } from './fleet.ts';
import { gateCommands } from './gates.ts';
import { hostsCommands } from './hosts.ts';
import { operationsCommands } from './operations.ts';
import { recordCommands } from './records.ts';
import { webCommands } from './web.ts';

export function pilotCommand(): Command {
  const pilot = rootCommand('e3d-pilot').description(
    'Durable multi-model debates, and human-gated changes to git repositories',
  );
  const group = (name: string, description: string): Command => pilot.command(name).description(description);
  const add = (parent: Command, name: string, description: string, handler: HandlerName, isDefault = false): Command =>
    runs(parent.command(name, { isDefault }).description(description), handler);

  debateCommand(pilot.command('debate'));
  inRepo(add(pilot, 'init', 'Set up a repository', 'init'))
    .option('--providers <a,b,...>', 'the first writes and the others review (default: detected)')
    .option('--force', 'replace an existing config');
  const ideas = group('ideas', 'Propose, decide, implement and merge ideas');
  discoveryCommands(pilot, ideas);
  recordCommands(pilot, ideas);
  gateCommands(ideas);
  autopilotCommand(group('autopilot', 'Turn a goal into verified commits, unattended'));
  inRepo(
    add(group('config', "Check a repository's config"), 'validate [path]', 'Check .e3d-pilot/config.json', 'validate'),
  );
  add(
    group('providers', 'See which models can be used'),
    'list',
    'List providers and what each still needs',
    'providers',
    true,
  );

  const jobs = group('jobs', 'List, follow and cancel jobs of every kind');
  add(jobs, 'list', 'List jobs, newest first', 'jobs', true).option('--all', 'not only the latest 20');
  add(jobs, 'attach <id>', 'Follow a job to its end, or print its result again', 'attach');
  add(jobs, 'cancel <id>', 'Stop a job; unfinished work is saved under a git ref', 'cancel');

  add(pilot, 'usage', 'Show calls, tokens and dollars, and the caps on them', 'usage')
    .option('--days <n>', 'how many UTC days back (default: 1)')
    .option('--job <id>', "one job's calls");

  const engine = group('engine', 'Control the Temporal server and worker');
  add(engine, 'start', 'Start it; any command that needs it does this by itself', 'engineStart');
  add(engine, 'stop', 'Stop it; unfinished jobs go on at the next start', 'engineStop');
  add(engine, 'status', 'Show whether it runs, and where', 'engineStatus');
  add(engine, 'logs', "Print the end of the server's and worker's logs", 'engineLogs').option(
    '-n, --lines <n>',
    'how many lines (default: 50)',
  );
  add(engine, 'ui', "Print the Temporal UI's address", 'engineUi');

  fleetCommands(pilot);
  operationsCommands(pilot);
  hostsCommands(pilot);
  webCommands(pilot);
  inRepo(add(pilot, 'doctor', 'Check this machine and repository', 'doctor'));
  addCompletion(pilot, { completionCommandName: 'completion' });
  return pilot;
}
