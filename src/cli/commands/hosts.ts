import type { Command } from 'commander';
import { runs } from './declare.ts';

const each = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function hostsCommands(pilot: Command): void {
  runs(
    pilot
      .command('worker')
      .description('Serve repositories and providers to other hosts, in the foreground, on an external Temporal')
      .option('--repo <path>', 'a repository to serve; repeatable', each)
      .option('--fleet <repos.json>', "serve those of this fleet's repositories that are here; repeatable", each)
      .option('--providers <a,b,...>', "the only ones to lend to other hosts' debates, or none (default: all)")
      .option('--listen <address:port>', 'for /metrics, /healthz and /readyz (default: 127.0.0.1:9464)'),
    'worker',
  );
  runs(pilot.command('hosts').description('List the hosts that share the store, and what each serves'), 'hosts');
}
