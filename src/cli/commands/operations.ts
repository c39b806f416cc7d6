import type { Command } from 'commander';
import type { HandlerName } from '../handlers/index.ts';
import { DETACH, inRepo, runs } from './declare.ts';

const add = (parent: Command, name: string, description: string, handler: HandlerName): Command =>
  runs(parent.command(name, { isDefault: name.startsWith('list') }).description(description), handler);

export function operationsCommands(pilot: Command): void {
  add(pilot, 'status', 'Show what runs, what waits for you, what failed, what it cost and what is next', 'status')
    .option('--repo <path>', 'only this repository (default: all that this home folder knows)')
    .option('--fleet <repos.json>', 'only this fleet and its repositories')
    .option('--all', 'not only the first few of each kind');

  const schedule = pilot
    .command('schedule')
    .description('Run ideation, implementation, sync and exports on a timetable');
  inRepo(
    add(
      schedule,
      'add <action>',
      "Add one, with this shell's PATH, settings and keys. Actions: run, implement-approved, sync, export, discover",
      'scheduleAdd',
    ),
  )
    .option('--fleet <repos.json>', 'a fleet, in place of a repository')
    .option('--every <span>', 'an interval from now, such as 30m, 6h or 1d')
    .option('--cron <line>', 'five cron fields, such as "0 3 * * MON"')
    .option('--tz <zone>', "the time zone of --cron (default: this machine's)")
    .option('--name <name>', 'default: the action and the name of the repository or fleet')
    .option('--focus <focus>', 'default or revenue: what candidates are ranked by')
    .option('--parallel <n>', 'repositories at once')
    .option('--paused', 'do not run it until it is resumed')
    .option('--replace', 'replace the schedule of that name, as after a change of keys');
  add(schedule, 'list [name]', "List schedules, or one schedule's latest runs", 'scheduleList');
  add(schedule, 'pause <name>', 'Start no more runs; one under way goes on', 'schedulePause');
  add(schedule, 'resume <name>', 'Go on from its next time', 'scheduleResume');
  add(schedule, 'trigger <name>', 'Run it now, even if it is paused', 'scheduleTrigger').option(...DETACH);
  add(schedule, 'remove <name>', 'Delete it and its keys; a run under way goes on', 'scheduleRemove');

  add(pilot, 'gc', 'Show what the home folder holds, and remove what is past its limits', 'gc')
    .option('--dry-run', 'remove nothing')
    .option('--keep-days <n>', 'keep finished jobs this long, in place of E3D_PILOT_KEEP_DAYS')
    .option('--history', "also empty the embedded server's database, if no job is live");

  const engine = pilot.commands.find((command) => command.name() === 'engine') as Command;
  add(
    engine,
    'install',
    'Have systemd or launchd resume jobs and schedules after a reboot or a crash',
    'engineInstall',
  ).option('--manager <name>', "systemd or launchd (default: this system's)");
  add(engine, 'uninstall', 'Remove that service', 'engineUninstall');
  add(
    engine,
    'watch',
    'Keep the engine up while it has work, in the foreground; the service runs this',
    'engineWatch',
  ).option('--settings <file>', 'the settings that "engine install" kept');
}
