import type { Command } from 'commander';
import { DETACH, repoVerb, runs } from './declare.ts';

const ACTOR = ['--actor <name>', "who decides (default: E3D_PILOT_ACTOR, then git's user.email)"] as const;
const HEAD = [
  '--head-sha <sha>',
  'the head that you reviewed (default: the last that the ledger has recorded)',
] as const;

const starting = (command: Command): Command =>
  command
    .option('--stop-before <stage>', 'wait for "resume" before negotiate, execute, review or publish')
    .option(...DETACH);

/** The commands that take an idea through its gates. */
export function gateCommands(ideas: Command): void {
  const verb = (name: string, description: string): Command => repoVerb(ideas, name, description);
  const acting = (name: string, description: string): Command => verb(name, description).option(...ACTOR);
  const decision = (name: string, description: string): Command =>
    acting(`${name} <id>`, description)
      .option('--digest <sha256>', 'refuse unless the idea still has the digest that "show" printed')
      .option('--print-signal', 'print the signed signal for the Temporal UI or CLI, and do not send it');

  runs(verb('show <id>', 'Show an idea, its digest and its history'), 'show');
  runs(
    starting(
      decision('approve', 'Approve an idea for implementation')
        .option('--note <text>', 'recorded with the approval')
        .option('--implement', 'also implement it'),
    ),
    'approve',
  );
  runs(decision('reject', 'Reject an idea').requiredOption('--reason <text>', 'why'), 'reject');
  runs(
    decision('revoke', 'Take back an approval that has not been acted on').option('--reason <text>', 'why'),
    'revoke',
  );
  runs(starting(decision('implement', 'Turn an approved idea into a verified, reviewed pull request')), 'implement');
  runs(
    acting('implement-approved', 'Implement every idea whose approval was signed here')
      .option('--parallel <n>', 'ideas at once (default: 3)')
      .option('--detach', 'start them all, and do not wait'),
    'implementApproved',
  );
  runs(
    verb('plan <id>', "Show a run's phases, with their models, files and checks").option(
      '--run-id <id>',
      'default: the latest',
    ),
    'plan',
  );
  runs(
    starting(
      acting('resume <id>', 'Go on with a run that waits for a person, taking in any edit to its spec')
        .option('--guidance <text>', 'settle an objection, or steer the spec')
        .option('--spec-digest <sha256>', 'refuse unless the spec still has the digest that "plan" printed')
        .option('--keep-base', 'go on although the base branch has moved'),
    ),
    'resume',
  );
  runs(
    acting('cancel-paused <id>', 'End a run that waits for a person').option('--reason <text>', 'why'),
    'cancelPaused',
  );
  runs(
    starting(
      acting('repair-run <id>', 'Take a failed run up again, without paying for what it finished')
        .option('--run-id <id>', 'default: the latest')
        .option('--from-stage <stage>', 'draft, negotiate, execute, review or publish (default: publish)'),
    ),
    'repairRun',
  );
  runs(
    starting(
      decision('request-changes', 'Send a pull request back; "implement" then adds to it')
        .requiredOption('--reason <text>', 'what to change')
        .option('--implement', 'also have the changes made'),
    ),
    'requestChanges',
  );
  runs(
    decision('approve-merge', "Approve the merge of a pull request's present head")
      .option('--note <text>', 'recorded with the approval')
      .option(...HEAD),
    'approveMerge',
  );
  runs(
    decision('merge', 'Merge the approved head, and no other')
      .option(...HEAD)
      .option(...DETACH),
    'merge',
  );
  runs(
    verb('sync [id]', 'Record new heads, checks, closures and merges, and start follow-ups').option(
      '--detach',
      'do not wait for follow-ups',
    ),
    'sync',
  );
  runs(
    acting('adopt <pull>', 'Record an open pull request, by number, URL or branch, as an implemented idea'),
    'adopt',
  );
}
