import { mkdirSync } from 'node:fs';
import { execa } from 'execa';
import getPort, { portNumbers } from 'get-port';
import { optionalText, setting } from '../../src/core/setting.ts';
import { obtainTool } from '../../src/system/programs.ts';
import { write } from './world.ts';

const seaweed = {
  name: 'weed',
  setting: setting('E3D_TEST_WEED_BIN', optionalText, "SeaweedFS's program."),
  folder: 'seaweedfs',
  condaPackage: 'seaweedfs',
  suits: async () => true,
};

export const BUCKET_SECRET = 'dummy-bucket-secret-0123456789';

/** An S3 service on loopback with one bucket, and the settings that make it the store. */
export async function startBucket(dir, { expect, onTestFinished, skip }) {
  const program = await obtainTool(seaweed, process.env, console.error).catch((error) => {
    // Only a machine with no way to install it goes without.
    skip(/conda are all missing/.test(error.message), error.message);
    throw error;
  });
  const credentials = [{ accessKey: 'dummy', secretKey: BUCKET_SECRET }];
  const identities = [{ name: 'hosts', credentials, actions: ['Read', 'Write', 'List'] }];
  const config = write(`${dir}/s3.json`, JSON.stringify({ identities }));
  mkdirSync(`${dir}/data`);
  const ports = {};
  // Below the range of outgoing connections, any of which could take a port before the server has bound it.
  const first = 20_000 + (process.pid % 500) * 10;
  for (const part of ['master', 'volume', 'filer', 's3']) {
    for (const flag of [`${part}.port`, `${part}.port.grpc`])
      ports[flag] = await getPort({ host: '127.0.0.1', port: portNumbers(first, 30_000) });
  }
  const flags = {
    ...ports,
    ...{ dir: `${dir}/data`, ip: '127.0.0.1', 'ip.bind': '127.0.0.1', 's3.ip.bind': '127.0.0.1' },
    ...{ s3: true, 's3.config': config, 's3.port.iceberg': 0, 'master.telemetry': false },
    ...{ 'filer.localSocket': `${dir}/filer.sock`, 's3.localSocket': `${dir}/s3.sock` },
    ...{ 'master.volumeSizeLimitMB': 64, 'master.electionTimeout': '200ms', 'volume.max': 16 },
  };
  const args = ['server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const options = { cwd: dir, env: { HOME: dir, TMPDIR: dir }, extendEnv: false, reject: false, stdio: 'ignore' };
  const server = execa(program, args, options);
  const [endpoint, filer] = ['s3', 'filer'].map((part) => `http://127.0.0.1:${ports[`${part}.port`]}`);
  const statusOf = (url, init?) => fetch(url, init).then(({ status }) => status);
  const stop = async () => void (server.kill('SIGKILL') && (await server));
  onTestFinished(stop);
  await expect.poll(() => statusOf(`${filer}/buckets/team/notes.txt`, { method: 'PUT', body: 'Not ours.' })).toBe(201);
  await expect.poll(() => statusOf(endpoint)).toBe(403);
  return {
    stop,
    /** Writes an object behind the product's back. */
    put: (key, body) => statusOf(`${filer}/buckets/team/pilot/e3d-store/${key}`, { method: 'PUT', body }),
    env: {
      E3D_PILOT_STORE: 's3://team/pilot',
      E3D_PILOT_STORE_ENDPOINT: endpoint,
      E3D_PILOT_STORE_ACCESS_KEY_ID: 'dummy',
      E3D_PILOT_STORE_SECRET_KEY: BUCKET_SECRET,
    },
  };
}
