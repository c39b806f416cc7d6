import { CallError } from '../../../core/errors.ts';
import { type Env, optionalText, setting } from '../../../core/setting.ts';
import { oneLine, tail } from '../../../core/text.ts';
import { builtFile } from '../../../system/installation.ts';
import { runBriefly } from '../../../system/programs.ts';
import { keySettings, readKey } from '../../keys.ts';

interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: string;
}

export const AWS_KEYS = ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'];

const awsBin = setting(
  'AWS_BIN',
  optionalText,
  "An AWS CLI (version 2.9 or later) to take credentials from. Default: none is needed, and AWS's usual chain is followed.",
);

export const awsSettings = [
  ...AWS_KEYS.flatMap((name) => keySettings(name, 'Part of AWS credentials, used ahead of a profile, SSO or a role.')),
  awsBin,
];

const RENEW_MS = 300_000;

/** AWS's chain reads its process's environment, so it runs in a process that has the job's. */
async function askChain(env: Env): Promise<Credentials> {
  const cli = awsBin.read(env);
  const argv = cli
    ? [cli, 'configure', 'export-credentials', '--format', 'process']
    : [process.execPath, builtFile('aws-chain.js')];
  const { failed, stdout, stderr } = await runBriefly(argv, env, { timeout: 60_000 });
  if (failed || !stdout.startsWith('{')) {
    const why = oneLine(tail(stderr.trim(), 150)) || `${argv[0]} gave none`;
    throw new CallError('auth', `it has no AWS credentials (${why}). Log in, or set AWS_PROFILE or AWS_ACCESS_KEY_ID`);
  }
  // The CLI capitalises the names.
  const fields = Object.entries(JSON.parse(stdout));
  const found = Object.fromEntries(
    fields.map(([name, value]) => [name.replace(/^./, (first) => first.toLowerCase()), value]),
  );
  return found as unknown as Credentials;
}

/** Finds the job's credentials now, and returns a source that renews them when a long call outlasts them. */
export async function awsCredentials(env: Env): Promise<() => Promise<Credentials>> {
  const [accessKeyId, secretAccessKey, sessionToken] = AWS_KEYS.map((name) => readKey(name, env));
  let current: Credentials =
    accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : await askChain(env);
  return async () => {
    if (Date.parse(current.expiration ?? '') < Date.now() + RENEW_MS) current = await askChain(env);
    return current;
  };
}
