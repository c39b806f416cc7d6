import type { Command } from 'commander';
import { DETACH, repoVerb, runs } from './declare.ts';

const NO_WAIT = ['--detach', 'do not wait for the check for repeats'] as const;

/** The commands that bring ideas into the ledger. */
export function discoveryCommands(pilot: Command, ideas: Command): void {
  runs(
    repoVerb(pilot, 'run', 'Research a repository, propose ideas for it, and build the selected one once approved')
      .requiredOption('--stage <stage>', 'discover, ideate, draft, negotiate, execute, review, publish or all')
      .option('--run-id <id>', 'the run to go on with (default: a new one for discover and all, else the latest)')
      .option('--focus <focus>', "default or revenue: what candidates are ranked by (default: the run's own)")
      .option('--actor <name>', 'who the ideas and decisions are recorded under')
      .option(...DETACH),
    'runStage',
  );
  const verb = (name: string, description: string): Command => repoVerb(ideas, name, description);
  runs(
    verb('propose [title]', 'Record a new idea')
      .option('--summary <text>', 'what to build and why')
      .option('--from-issue <n>', "take the title and summary from the forge's issue")
      .option('--category <name>', 'such as workflow or testing')
      .option('--actor <name>', 'who proposes it')
      .option(...NO_WAIT),
    'propose',
  );
  runs(
    verb('ingest', 'Record an idea from a candidate file')
      .requiredOption('--run-id <id>', 'the run that it came from')
      .requiredOption('--candidate-id <id>', 'its name in that run')
      .requiredOption('--candidate-json <file>', 'the candidate')
      .option('--actor <name>', 'who proposes it (default: system)')
      .option(...NO_WAIT),
    'ingest',
  );
}
