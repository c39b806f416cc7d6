import type { Command } from 'commander';

export function webCommands(_pilot: Command): void {}
