import type { Command } from 'commander';
import { repoVerb, runs } from './declare.ts';

/** The commands that read the ledger, or add to it without passing a gate. */
export function recordCommands(_pilot: Command, ideas: Command): void {
  const verb = (name: string, description: string): Command => repoVerb(ideas, name, description);
  runs(verb('list', 'List ideas, newest first').option('--status <status>', 'only those with this status'), 'list');
}
