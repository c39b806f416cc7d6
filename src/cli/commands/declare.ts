import { Command } from 'commander';
import type { HandlerName } from '../handlers/index.ts';

declare const VERSION: string;

/** This folder only declares the command line, so that `--help` loads nothing else. */
export function runs(command: Command, handler: HandlerName): Command {
  return command.option('--json', 'print the result as JSON').action(async () => {
    const { run } = await import('../handlers/index.ts');
    await run(handler, command.opts(), command.args);
  });
}

export function rootCommand(name: string): Command {
  return new Command(name).version(VERSION).configureOutput({
    outputError: (message, write) =>
      write(`${message.trim().replace(/\.?\n/g, ' ').replace(/\.$/, '')}. See ${name} --help.\n`),
  });
}

export const DETACH = ['--detach', "print the job's id and do not wait"] as const;

export const inRepo = (command: Command): Command =>
  command.option('--repo <path>', 'the repository (default: the enclosing one)');

/** A subcommand that works on a repository. */
export const repoVerb = (parent: Command, name: string, description: string): Command =>
  inRepo(parent.command(name).description(description));
