import type { Command } from 'commander';
import { repoVerb, runs } from './declare.ts';

const NO_WAIT = ['--detach', 'do not wait for the check for repeats'] as const;

/** The commands that bring ideas into the ledger. */
export function discoveryCommands(_pilot: Command, ideas: Command): void {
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
