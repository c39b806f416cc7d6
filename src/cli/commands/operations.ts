import type { Command } from 'commander';

export function operationsCommands(_pilot: Command): void {}
