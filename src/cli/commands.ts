import { Command } from 'commander';
import { TIERS } from '../core/plans/routing.ts';
import type { HandlerName } from './handlers/index.ts';

declare const VERSION: string;

/** This file only declares the command line, so that `--help` loads nothing else. */
function runs(command: Command, handler: HandlerName): Command {
  return command.option('--json', 'print the result as JSON').action(async () => {
    const { run } = await import('./handlers/index.ts');
    await run(handler, command.opts(), command.args);
  });
}

export function rootCommand(name: string): Command {
  return new Command(name).version(VERSION).configureOutput({
    outputError: (message, write) =>
      write(`${message.trim().replace(/\.?\n/g, ' ').replace(/\.$/, '')}. See ${name} --help.\n`),
  });
}

const DETACH = ['--detach', "print the job's id and do not wait"] as const;

const inRepo = (command: Command): Command =>
  command.option('--repo <path>', 'the repository (default: the enclosing one)');

export function debateCommand(command: Command): Command {
  command
    .description('Have several models debate a question, and report their answer and their dissent')
    .argument('[question]', 'the question, in quotes')
    .option('--providers <a,b,...>', 'two or more, as name or name:model (default: those logged in or configured)')
    .option('--rounds <n>', 'most rounds; it stops early when all agree (default: 2)')
    .option('--max-words <n>', 'length of each answer (default: 200)')
    .option('--synthesizer <provider>', 'who writes the verdict (default: the first seat)')
    .option('--question-file <path>', 'read the question from a file')
    .option('--file <path>', 'attach a file, or - for standard input; repeatable', (path, paths: string[] = []) => [
      ...paths,
      path,
    ])
    .option('--prompts <version>', 'v2, v3b (argue against yourself) or v3c (name your assumption) (default: v2)')
    .option('--web-search <on|off>', 'let API providers search (default: on, unless something is attached)')
    .option('--out-dir <path>', "where to write the transcript (default: the job's folder)")
    .option('--repo <path>', 'with --idea: the repository')
    .option('--idea <id>', 'record the verdict on this idea; needs an --out-dir inside its repository')
    .option(...DETACH);
  return runs(command, 'debate');
}

function ideasCommand(ideas: Command): void {
  const verb = (name: string, description: string): Command => inRepo(ideas.command(name).description(description));
  const decision = (name: string, description: string): Command =>
    verb(`${name} <id>`, description)
      .option('--actor <name>', "who decides (default: E3D_PILOT_ACTOR, then git's user.email)")
      .option('--digest <sha256>', 'refuse unless the idea still has the digest that "show" printed')
      .option('--print-signal', 'print the signed signal for the Temporal UI or CLI, and do not send it');

  runs(
    verb('propose <title>', 'Record a new idea')
      .option('--summary <text>', 'what to build and why')
      .option('--category <name>', 'such as workflow or testing')
      .option('--actor <name>', 'who proposes it'),
    'propose',
  );
  runs(
    verb('ingest', 'Record an idea from a candidate file')
      .requiredOption('--run-id <id>', 'the run that it came from')
      .requiredOption('--candidate-id <id>', 'its name in that run')
      .requiredOption('--candidate-json <file>', 'the candidate')
      .option('--actor <name>', 'who proposes it (default: system)'),
    'ingest',
  );
  runs(verb('list', 'List ideas, newest first').option('--status <status>', 'only those with this status'), 'list');
  runs(verb('show <id>', 'Show an idea, its digest and its history'), 'show');
  runs(
    decision('approve', 'Approve an idea for implementation')
      .option('--note <text>', 'recorded with the approval')
      .option('--implement', 'also implement it')
      .option(...DETACH),
    'approve',
  );
  runs(decision('reject', 'Reject an idea').requiredOption('--reason <text>', 'why'), 'reject');
  runs(decision('implement', 'Turn an approved idea into a verified, reviewed branch').option(...DETACH), 'implement');
}

function autopilotCommand(autopilot: Command): void {
  const verb = (name: string, description: string): Command => inRepo(autopilot.command(name).description(description));
  const starting = (command: Command): Command =>
    command
      .option('--model <provider>', 'one provider for every tier, as name[:model][@level][,fallback...]')
      .option('--reviewer <provider>', 'the provider that reviews')
      .option('--auto-wait', 'when every provider is out of quota, wait for the reset and do not pause')
      .option(...DETACH);

  runs(
    starting(verb('run [goal]', 'Scout, plan, and carry out a goal; exits 0 only when every task is verified'))
      .option('--plan <file>', 'use this plan, and skip scouting and planning')
      .option('--plan-only', 'stop after planning; "resume" carries the plan out')
      .option('--parallel <n>', 'coders at once (default: 3)')
      .option('--branch', 'commit to the run branch only, and leave your checkout alone'),
    'autopilotRun',
  );
  runs(verb('status', "Show the latest run's tasks"), 'autopilotStatus');
  runs(verb('pause', 'Let the attempts under way finish, and start no more'), 'autopilotPause');
  runs(starting(verb('resume', 'Go on with a paused, stopped or planned run')), 'autopilotResume');
  runs(verb('stop', 'End agents now; their edits are saved under git refs'), 'autopilotStop');
  const models = verb('models', 'Find the available models, and choose one for each tier').option(
    '--save',
    'keep the suggestions without asking',
  );
  for (const tier of TIERS) models.option(`--${tier} <route>`, 'as name[:model][@level][,fallback...]');
  runs(models, 'autopilotModels');
}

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
  ideasCommand(group('ideas', 'Propose, decide and implement ideas'));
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

  inRepo(add(pilot, 'doctor', 'Check this machine and repository', 'doctor'));
  return pilot;
}
