import { shellWord } from '../../core/shell.ts';
import { findProgram } from '../../system/programs.ts';
import type { CliCall } from './description.ts';

export const bashOf = ({ env }: CliCall): string => findProgram('bash', env) ?? '/bin/sh';

/**
 * A script through which a CLI starts the agent's commands. It puts `variables`, which are set for the CLI alone, back
 * as commands should see them, and then runs `argv` followed by its own arguments.
 */
export function commandScript({ commandEnv }: CliCall, variables: string[], argv: string[]): string {
  const resets = variables.map((name) => {
    const value = commandEnv[name];
    return value === undefined ? `unset ${name}` : `export ${name}=${shellWord(value)}`;
  });
  return ['#!/bin/sh', ...resets, `exec ${argv.map(shellWord).join(' ')} "$@"`, ''].join('\n');
}
