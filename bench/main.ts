import { availableParallelism, cpus } from 'node:os';
import { graphs, overhead, twelve } from './autopilot.ts';
import { crowd, debate, help } from './debate.ts';
import { fleet } from './fleet.ts';
import { hosted } from './hosted.ts';
import { mcp } from './mcp.ts';
import { withRig } from './measure.ts';
import { waiting, weeks } from './operations.ts';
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
  waiting,
  weeks,
};

const wanted = process.argv.slice(2);
const show = (amount?: number, unit = 's'): string =>
  amount === undefined ? '' : `${amount.toFixed(unit === 'MB' ? 0 : amount < 0.1 ? 3 : 2)} ${unit}`;

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
console.log('| Figure | Measured | Limit | Ratio | Target |\n|---|---|---|---|---|');
for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  for (const { name, seconds, limit, target, unit } of await withRig(benchmark)) {
    const missed = target !== undefined && seconds > target ? ' (missed)' : '';
    console.log(
      `| ${name} | ${show(seconds, unit)} | ${show(limit)} | ${limit ? (seconds / limit).toFixed(2) : ''} | ${show(target, unit)}${missed} |`,
    );
  }
}
process.exit();
