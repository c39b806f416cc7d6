import { availableParallelism, cpus } from 'node:os';
import { graphs, overhead, twelve } from './autopilot.ts';
import { crowd, debate, help } from './debate.ts';
import { fleet } from './fleet.ts';
import { hosted } from './hosted.ts';
import { interfaces } from './interfaces.ts';
import { mcp } from './mcp.ts';
import { withRig } from './measure.ts';
import { idle, waiting, weeks } from './operations.ts';
import { implement } from './pipeline.ts';
import { ledger, provenance } from './records.ts';
import { web } from './web.ts';

const BENCHMARKS = {
  help,
  debate,
  crowd,
  implement,
  ledger,
  provenance,
  twelve,
  graphs,
  overhead,
  fleet,
  mcp,
  web,
  hosted,
  interfaces,

  idle,
  waiting,
  weeks,
};

const wanted = process.argv.slice(2);
const show = (amount?: number, unit = 's'): string =>
  amount === undefined ? '' : `${amount.toFixed(unit === 'MB' ? 0 : amount < 0.1 ? 3 : 2)} ${unit}`;

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
const row = (...cells: string[]): void => console.log(`| ${cells.join(' | ')} |`);
const HEADINGS = ['Figure', 'Measured', 'At ten times the size', 'Limit', 'Ratio', 'Target', 'Benchmark'];
row(...HEADINGS);
row(...HEADINGS.map(() => '---'));
for (const [command, benchmark] of Object.entries(BENCHMARKS)) {
  if (wanted.length > 0 && !wanted.includes(command)) continue;
  for (const { name, amount, tenfold, limit, target, unit } of await withRig(benchmark)) {
    const missed = target !== undefined && amount > target ? ' (missed)' : '';
    const ratios = [amount, tenfold].flatMap((each) => (limit && each ? (each / limit).toFixed(2) : []));
    row(
      name,
      show(amount, unit),
      show(tenfold),
      show(limit),
      ratios.join(', '),
      show(target, unit) + missed,
      `\`${command}\``,
    );
  }
}
process.exit();
