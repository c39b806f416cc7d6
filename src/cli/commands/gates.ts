import type { Command } from 'commander';
import type { HandlerName } from '../handlers/index.ts';
import { DETACH, repoVerb, runs } from './declare.ts';
import type { Verb } from './records.ts';

const ACTOR = ['--actor <name>', "who decides (default: E3D_PILOT_ACTOR, then git's user.email)"] as const;
const HEAD = [
  '--head-sha <sha>',
  'the head that you reviewed (default: the last that the ledger has recorded)',
] as const;
const HEADS = ['--head-sha <sha,...>', 'the heads that you reviewed; needed for each that has moved'] as const;

const starting = (command: Command): Command =>
  command
    .option('--stop-before <stage>', 'wait for "resume" before negotiate, execute, review or publish')
    .option(...DETACH);

/** Those handlers that have a counterpart for a fleet's ideas. */
type Shared = { [Name in HandlerName]: `fleet${Capitalize<Name>}` extends HandlerName ? Name : never }[HandlerName];

/** The verbs that take an idea through its gates. They are returned by the names of their handlers. */
export function gateVerbs(verb: Verb, { ofFleet = false } = {}): Partial<Record<Shared, Command>> {
  const declared: Partial<Record<Shared, Command>> = {};
  const add = (command: Command, name: Shared): void => {
    declared[name] = runs(command, ofFleet ? (`fleet${name[0]?.toUpperCase()}${name.slice(1)}` as HandlerName) : name);
  };
  const head: readonly [string, string] = ofFleet ? HEADS : HEAD;
  const acting = (name: string, description: string): Command => verb(name, description).option(...ACTOR);
  const decision = (name: string, description: string): Command =>
    acting(`${name} <id>`, description)
      .option('--digest <sha256>', 'refuse unless the idea still has the digest that "show" printed')
      .option('--print-signal', 'print the signed signal for the Temporal UI or CLI, and do not send it');

  add(verb('show <id>', 'Show an idea, its digest and its history'), 'show');
  add(
    starting(
      decision('approve', 'Approve an idea for implementation')
        .option('--note <text>', 'recorded with the approval')
        .option('--implement', 'also implement it'),
    ),
    'approve',
  );
  add(decision('reject', 'Reject an idea').requiredOption('--reason <text>', 'why'), 'reject');
  add(
    decision('revoke', 'Take back an approval that has not been acted on').option('--reason <text>', 'why'),
    'revoke',
  );
  add(starting(decision('implement', 'Turn an approved idea into a verified, reviewed pull request')), 'implement');
  add(
    acting('implement-approved', 'Implement every idea whose approval was signed here')
      .option('--parallel <n>', 'ideas at once (default: 3)')
      .option('--detach', 'start them all, and do not wait'),
    'implementApproved',
  );
  add(
    verb('plan <id>', "Show a run's phases, with their models, files and checks").option(
      '--run-id <id>',
      'default: the latest',
    ),
    'plan',
  );
  add(
    starting(
      acting('resume <id>', 'Go on with a run that waits for a person, taking in any edit to its spec')
        .option('--guidance <text>', 'settle an objection, or steer the spec')
        .option('--spec-digest <sha256>', 'refuse unless the spec still has the digest that "plan" printed')
        .option('--keep-base', 'go on although the base branch has moved'),
    ),
    'resume',
  );
  add(
    acting('cancel-paused <id>', 'End a run that waits for a person').option('--reason <text>', 'why'),
    'cancelPaused',
  );
  add(
    starting(
      acting('repair-run <id>', 'Take a failed run up again, without paying for what it finished')
        .option('--run-id <id>', 'default: the latest')
        .option('--from-stage <stage>', 'draft, negotiate, execute, review or publish (default: publish)'),
    ),
    'repairRun',
  );
  add(
    starting(
      decision('request-changes', 'Send a pull request back; "implement" then adds to it')
        .requiredOption('--reason <text>', 'what to change')
        .option('--implement', 'also have the changes made'),
    ),
    'requestChanges',
  );
  add(
    decision('approve-merge', "Approve the merge of a pull request's present head")
      .option('--note <text>', 'recorded with the approval')
      .option(...head),
    'approveMerge',
  );
  add(
    decision('merge', 'Merge the approved head, and no other')
      .option(...head)
      .option(...DETACH),
    'merge',
  );
  add(
    verb('sync [id]', 'Record new heads, checks, closures and merges, and start follow-ups').option(
      '--detach',
      'do not wait for follow-ups',
    ),
    'sync',
  );
  return declared;
}

export function gateCommands(ideas: Command): void {
  gateVerbs((name, description) => repoVerb(ideas, name, description));
  runs(
    repoVerb(
      ideas,
      'adopt <pull>',
      'Record an open pull request, by number, URL or branch, as an implemented idea',
    ).option(...ACTOR),
    'adopt',
  );
}
