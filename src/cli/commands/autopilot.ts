import type { Command } from 'commander';
import { TIERS } from '../../core/plans/routing.ts';
import { DETACH, repoVerb, runs } from './declare.ts';

export function autopilotCommand(autopilot: Command): void {
  const verb = (name: string, description: string): Command => repoVerb(autopilot, name, description);
  const starting = (command: Command): Command =>
    command
      .option('--model <provider>', 'one provider for every tier, as name[:model][@level][,fallback...]')
      .option('--reviewer <provider>', 'the provider that reviews')
      .option('--auto-wait', 'when every provider is out of quota, wait for the reset and do not pause')
      .option(...DETACH);

  runs(
    starting(verb('run [goal]', 'Scout, plan, and carry out a goal; exits 0 only when every task is verified'))
      .option('--goal-file <path>', 'read the goal from a file')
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
