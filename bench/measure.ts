import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { makeScratch, PILOT, type Scratch, toolSettings } from '../scripts/scratch.ts';

export interface Figure {
  name: string;
  amount: number;
  /** Seconds, unless this is set. */
  unit?: string;
  /** The least that the models' own time allows, where there is such a thing. */
  limit?: number;
  target?: number;
  /** The same at ten times the size. */
  tenfold?: number;
}

export interface Rig extends Scratch {
  pilot(args: string[], cwd?: string): Promise<string>;
  provider(name: string, script: string): void;
}

export async function withRig<Result>(work: (rig: Rig) => Promise<Result>): Promise<Result> {
  const scratch = makeScratch('bench', await toolSettings());
  const rig: Rig = {
    ...scratch,
    async pilot(args, cwd = scratch.dir) {
      return (
        await execa(process.execPath, [PILOT, ...args], { cwd, env: scratch.env, extendEnv: false, stdin: 'ignore' })
      ).stdout;
    },
    provider(name, script) {
      const path = join(scratch.bin, `e3d-provider-${name}`);
      writeFileSync(path, `#!/bin/sh\n[ "$E3D_PILOT_CHECK" = 1 ] && exit 0\n${script}\n`);
      chmodSync(path, 0o755);
    },
  };
  try {
    return await work(rig);
  } finally {
    await rig.pilot(['engine', 'stop']);
    rmSync(scratch.dir, { recursive: true, force: true });
  }
}

export async function time(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

export const median = (samples: number[]): number =>
  samples.toSorted((one, other) => one - other)[samples.length >> 1] as number;

/** The median of `runs` samples. */
export async function sample(runs: number, measure: () => Promise<number>): Promise<number> {
  const samples: number[] = [];
  while (samples.length < runs) samples.push(await measure());
  return median(samples);
}
