import type { Command } from 'commander';
import { DEFECT_FIELDS } from '../../core/provenance/defects.ts';
import { repoVerb, runs } from './declare.ts';
import { provenanceCommands } from './provenance.ts';

/** Declares one subcommand, with whatever names its ledger. A fleet's must leave its file in the option `fleet`. */
export type Verb = (name: string, description: string) => Command;

/** The verbs that read a ledger, or add to it without passing a gate. */
export function ledgerVerbs(verb: Verb): void {
  const entry = (name: string, description: string): Command =>
    verb(name, description).option(
      '--actor <name>',
      "who records it (default: E3D_PILOT_ACTOR, then git's user.email)",
    );
  const evidence = ['--evidence <path-or-url>', 'where the supporting material is'] as const;

  runs(
    verb('list', 'List ideas, newest first')
      .option('--status <status>', 'only those with this status')
      .option('--pending-outcome', 'only merged ones with no outcome recorded since'),
    'list',
  );
  runs(
    entry('note <id> <text>', 'Add a finding to an idea in any state')
      .option('--decision', 'record it as a decision')
      .option(...evidence),
    'note',
  );
  runs(verb('context <id>', "Show an idea's summary, decisions and findings"), 'context');
  runs(verb('handoff <id>', 'Print a short briefing on an idea, to give to a model'), 'handoff');
  runs(
    entry('outcome <id>', 'Record what an idea achieved')
      .requiredOption('--metric <key=value>', 'repeat it for each', (pair, pairs: string[] = []) => [...pairs, pair])
      .option('--window <window>', '7d, 30d or custom (default)')
      .option('--note <text>', 'recorded with the metrics'),
    'outcome',
  );
  runs(
    entry('defect <id> <text>', 'Record a defect that got past review')
      .requiredOption('--found-by <source>', DEFECT_FIELDS.found_by.join(', '))
      .option('--stage-missed <stage>', `${DEFECT_FIELDS.stage_missed.join(', ')} (default)`)
      .option('--severity <level>', `${DEFECT_FIELDS.severity.join(', ')} (default)`)
      .option(...evidence),
    'defect',
  );
  runs(
    entry('mark-reverted <id>', 'Record that a merged idea was reverted')
      .requiredOption('--reason <text>', 'why')
      .option('--revert-commit <commit>', 'the commit that reverted it'),
    'reverted',
  );
  runs(verb('rebuild', 'Make idea.json files and the index again from the ledger'), 'rebuild');
  runs(verb('verify', 'Check the ledger for edited, removed, inserted, damaged and contradictory lines'), 'verify');
}

export function recordCommands(pilot: Command, ideas: Command): void {
  ledgerVerbs((name, description) => repoVerb(ideas, name, description));
  provenanceCommands(pilot);
}
