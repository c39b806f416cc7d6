import type { Command } from 'commander';

export function hostsCommands(_pilot: Command): void {}
