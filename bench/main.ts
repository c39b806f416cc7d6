import { availableParallelism, cpus } from 'node:os';
import { graphs, overhead, twelve } from './autopilot.ts';
import { crowd, debate, help } from './debate.ts';
import { mcp } from './mcp.ts';
import { withRig } from './measure.ts';
import { implement, ledger } from './pipeline.ts';

const BENCHMARKS = { help, debate, crowd, implement, ledger, twelve, graphs, overhead, mcp };

const wanted = process.argv.slice(2);
const show = (seconds?: number): string => (seconds === undefined ? '' : `${seconds.toFixed(seconds < 0.1 ? 3 : 2)} s`);

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
console.log('| Figure | Measured | Limit | Ratio | Target |\n|---|---|---|---|---|');
for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  for (const { name, seconds, limit, target } of await withRig(benchmark)) {
    const missed = target !== undefined && seconds > target ? ' (missed)' : '';
    console.log(
      `| ${name} | ${show(seconds)} | ${show(limit)} | ${limit ? (seconds / limit).toFixed(2) : ''} | ${show(target)}${missed} |`,
    );
  }
}
process.exit();
