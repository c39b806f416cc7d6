import { mkdirSync } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { rootMessage } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import { sha256 } from '../system/digest.ts';
import { runBriefly, type Tool } from '../system/programs.ts';

/** Pinned, because the embedded server never migrates its database. */
const VERSION = '1.7.0';
const OLDEST_SERVER_MINOR = 29;

async function fetchBytes(url: string): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(600_000) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`cannot download ${url} (${rootMessage(error)})`);
  }
}

async function download(binDir: string, env: Env): Promise<void> {
  const release = `${engineSettings.temporalReleases.read(env)}/v${VERSION}`;
  const name = `temporal_cli_${VERSION}_${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}.tar.gz`;
  const [checksums, archive] = await Promise.all([
    fetchBytes(`${release}/checksums.txt`),
    fetchBytes(`${release}/${name}`),
  ]);
  const listed = checksums
    .toString()
    .split('\n')
    .find((line) => line.trim().endsWith(name));
  if (!listed?.startsWith(sha256(archive))) throw new Error(`${name} does not match its published checksum`);
  const { extract } = await import('tar');
  mkdirSync(binDir, { recursive: true });
  await pipeline(Readable.from([archive]), extract({ cwd: binDir, preserveOwner: false }, ['temporal']));
}

export const temporalTool: Tool = {
  name: 'temporal',
  setting: engineSettings.temporalBin,
  folder: `temporal-${VERSION}`,
  condaPackage: `temporalio-cli=${VERSION}`,
  async suits(path, env) {
    // The server's version is the one to trust: some builds of the CLI call themselves 0.0.0-DEV.
    const { stdout } = await runBriefly([path, '--version'], env);
    return Number(/Server 1\.(\d+)/.exec(stdout ?? '')?.[1]) >= OLDEST_SERVER_MINOR;
  },
  download,
};
