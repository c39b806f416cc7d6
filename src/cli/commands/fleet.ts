import type { Command } from 'commander';

export function fleetCommands(_pilot: Command): void {}
