import { homedir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { DETACH, runs } from './declare.ts';
import { gateVerbs } from './gates.ts';
import { provenanceVerbs } from './provenance.ts';
import { ledgerVerbs, type Verb } from './records.ts';

const FOCUS = ['--focus <focus>', 'default or revenue: what candidates are ranked by'] as const;
const ACTOR = ['--actor <name>', 'who the ideas and decisions are recorded under'] as const;
const KEEP_GOING = ['--continue-on-target-failure', 'go on with the other targets when one fails'] as const;

const usualFleet = (): string => join(homedir(), 'e3d-fleet.json');
const commaList = (given: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...given.split(',').flatMap((name) => name.trim() || []),
];

function ideaVerbs(ideas: Command, file: string): void {
  const verb: Verb = (name, description) =>
    ideas
      .command(name)
      .description(description)
      .hook('preAction', (command) => void command.setOptionValue('fleet', file));

  runs(
    verb('propose <title>', 'Record a new idea')
      .requiredOption('--repos <a,b,...>', 'its repositories, in the order in which they are changed', commaList)
      .option('--summary <text>', 'what to build in each, and why')
      .option('--category <name>', 'such as workflow or testing')
      .option(...ACTOR),
    'propose',
  );
  runs(
    verb('ingest', 'Record an idea from a candidate file, which names its "repos"')
      .requiredOption('--run-id <id>', 'the run that it came from')
      .requiredOption('--candidate-id <id>', 'its name in that run')
      .requiredOption('--candidate-json <file>', 'the candidate')
      .option(...ACTOR),
    'ingest',
  );
  ledgerVerbs(verb);
  const verbs = gateVerbs(verb, { ofFleet: true });
  for (const name of ['approve', 'implement', 'implementApproved', 'repairRun', 'requestChanges'] as const)
    verbs[name]?.option(...KEEP_GOING);
  verbs.requestChanges?.option('--targets <a,b,...>', 'the repositories that it is for (default: all)', commaList);
  runs(
    verb('merge-approved', 'Merge every idea whose merge approval was signed here').option(...ACTOR),
    'fleetMergeApproved',
  );
}

/** In `fleet ideas <repos.json> <verb>` the file comes before the verb, so it becomes a group of that name when it is met. */
function ideaCommands(fleet: Command): void {
  const ideas = fleet
    .command('ideas')
    .description('Decide, implement and merge ideas that span repositories')
    .usage('[repos.json] <command>');
  ideaVerbs(ideas, usualFleet());
  fleet.hook('preSubcommand', ({ args: [, file = '-'] }, chosen) => {
    const isKnown = file === 'help' || ideas.commands.some((verb) => verb.name() === file);
    if (chosen !== ideas || file.startsWith('-') || isKnown) return;
    const named = new Command(file).copyInheritedSettings(ideas);
    ideaVerbs(named, file);
    ideas.addCommand(named, { hidden: true });
  });
}

function provenanceCommands(fleet: Command): void {
  const provenance = fleet.command('provenance').description("Trace, query and export the fleet's own ideas");
  provenanceVerbs((usage, description) => {
    const [name, operand = ''] = usage.split(' ');
    const fileAt = name === 'query' ? 1 : 0;
    return provenance
      .command(name === 'trace' ? `${name} <repos.json> ${operand}` : `${usage} [repos.json]`)
      .description(description)
      .hook(
        'preAction',
        (command) => void command.setOptionValue('fleet', command.args.splice(fileAt, 1)[0] ?? usualFleet()),
      );
  });
}

export function fleetCommands(pilot: Command): void {
  const fleet = pilot
    .command('fleet')
    .description('Work on the repositories that a fleet file lists (default: ~/e3d-fleet.json)');
  const onFile = (parent: Command, name: string, description: string): Command =>
    parent.command(`${name} [repos.json]`, { isDefault: name === 'run' }).description(description);
  const batch = (name: string, description: string): Command =>
    onFile(fleet, name, description)
      .option('--parallel <n>', 'repositories at once (default: 4)')
      .option(...DETACH);

  runs(
    batch('run', 'Do "run --stage all" in each repository. The word "run" may be left out')
      .option(...FOCUS)
      .option(...ACTOR),
    'fleetRun',
  );
  runs(
    batch('implement-approved', "Implement what is approved in each repository's ledger and the fleet's").option(
      ...ACTOR,
    ),
    'fleetImplementAll',
  );
  runs(batch('sync', "Sync each repository's ledger and the fleet's"), 'fleetSyncAll');
  runs(
    onFile(fleet, 'discover', 'Look for ideas that need two or more of the repositories')
      .option(...FOCUS)
      .option('--config <path>', 'default: .e3d-pilot-fleet/config.json beside the fleet file')
      .option('--run-id <id>', 'a run to go on with')
      .option(...ACTOR)
      .option(...DETACH),
    'fleetDiscover',
  );
  ideaCommands(fleet);
  runs(
    onFile(fleet, 'prs', 'List our open pull requests. Name one as <repo>, <repo>#<number> or <repo>#<idea>')
      .addOption(
        new Option('--approve <repo>', 'take it out of draft; this is no ledger approval').conflicts([
          'merge',
          'close',
        ]),
      )
      .addOption(new Option('--merge <repo>', 'merge it, if it has passed the merge gate').conflicts('close'))
      .option('--close <repo>', 'close it unmerged, and record that')
      .option(...ACTOR),
    'fleetPulls',
  );
  provenanceCommands(fleet);
  const train = fleet.command('train').description("Make training data from the fleet's and its repositories' ledgers");
  runs(
    onFile(train, 'readiness', 'Say whether there are enough decisions to train on').option(
      '--since <time>',
      'count only what has happened from this date or time on',
    ),
    'fleetReadiness',
  );
  runs(
    onFile(train, 'export', "Write the data set as it stands at a week's end")
      .option('--week <YYYY-Www>', 'default: this week, and in a scheduled run the last one that is over')
      .option('--output <folder>', 'default: .e3d-pilot-fleet/datasets/<week>'),
    'fleetExport',
  );
}
