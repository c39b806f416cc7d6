import type { Command } from 'commander';
import { DETACH, repoVerb, runs } from './declare.ts';

/** The commands that take an idea through its gates. */
export function gateCommands(ideas: Command): void {
  const verb = (name: string, description: string): Command => repoVerb(ideas, name, description);
  const decision = (name: string, description: string): Command =>
    verb(`${name} <id>`, description)
      .option('--actor <name>', "who decides (default: E3D_PILOT_ACTOR, then git's user.email)")
      .option('--digest <sha256>', 'refuse unless the idea still has the digest that "show" printed')
      .option('--print-signal', 'print the signed signal for the Temporal UI or CLI, and do not send it');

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
