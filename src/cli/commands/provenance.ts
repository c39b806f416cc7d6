import type { Command } from 'commander';
import { inRepo, repoVerb, runs } from './declare.ts';
import type { Verb } from './records.ts';

const FORMATS = 'jsonl, mermaid, dot or prov-json';

export const agreementCommand = (command: Command): Command =>
  inRepo(command.description('Show how often providers agreed in negotiations and reviews'));

export const backfillCommand = (command: Command): Command =>
  inRepo(command.description("Make objection records from the original tool's negotiation logs"))
    .option('--dry-run', 'count them and write nothing')
    .option('--force', 'replace records that exist');

/** The verbs that work on a fleet's ledger too. */
export function provenanceVerbs(verb: Verb): void {
  runs(
    verb('trace <id>', 'Show all that is recorded about an idea').option(
      '--format <format>',
      `print its graph, as ${FORMATS}`,
    ),
    'trace',
  );
  runs(verb('query <name>', 'Ask of every idea: lineage, reversals, failures or cross-repo'), 'query');
  runs(
    verb('export', 'Write the graph of all ideas and runs, and its manifest')
      .option('--out <path>', 'the file (default: provenance.* beside the ledger)')
      .option('--format <format>', `${FORMATS} (default: jsonl)`),
    'exportProvenance',
  );
}

export function provenanceCommands(pilot: Command): void {
  runs(repoVerb(pilot, 'why <target>', 'Say where a file:line, file:first-last, file or a commit came from'), 'why');
  runs(
    pilot
      .command('stats')
      .description('Show how each model has done in your own runs and debates')
      .option('--repo <path>', 'only the runs of this repository'),
    'stats',
  );
  const provenance = pilot.command('provenance').description('Trace, query and export how ideas became commits');
  provenanceVerbs((name, description) => repoVerb(provenance, name, description));
  runs(agreementCommand(provenance.command('agreement')), 'agreement');
  runs(backfillCommand(provenance.command('backfill')), 'backfill');
}
