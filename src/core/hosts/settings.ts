import * as z from 'zod';
import { optionalText, positiveWhole, seconds, setting } from '../setting.ts';

export const HOST_NAME = /^[A-Za-z0-9][\w.-]{0,62}$/;
export const BUCKET_URL = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,62})(?:\/([\w./-]*))?$/;

export const hostsSettings = {
  store: setting(
    'E3D_PILOT_STORE',
    z
      .string()
      .refine(
        (text) => text.startsWith('/') || BUCKET_URL.test(text),
        'expected an absolute path or s3://bucket/prefix',
      )
      .optional(),
    'What hosts share: a folder that all of them mount, or `s3://bucket/prefix`.',
  ),
  endpoint: setting(
    'E3D_PILOT_STORE_ENDPOINT',
    z.url({ protocol: /^https?$/ }).optional(),
    "The address of an S3-compatible service. Default: AWS's own.",
  ),
  region: setting('E3D_PILOT_STORE_REGION', z.string().default('us-east-1'), "The bucket's region."),
  keyId: setting(
    'E3D_PILOT_STORE_ACCESS_KEY_ID',
    optionalText,
    "The id of the bucket's key. Default: AWS's usual chain is followed.",
  ),
  secret: setting('E3D_PILOT_STORE_SECRET_KEY', optionalText, "The secret of the bucket's key."),
  secretFile: setting('E3D_PILOT_STORE_SECRET_KEY_FILE', optionalText, 'A file with that secret alone.'),
  days: setting(
    'E3D_PILOT_STORE_DAYS',
    positiveWhole.max(3650).default(14),
    'Days for which the store keeps results, spend and hosts that have left.',
  ),
  name: setting(
    'E3D_PILOT_HOST',
    z.string().regex(HOST_NAME, 'expected up to 63 letters, digits, dots and dashes').optional(),
    "What other hosts call this one. Default: the machine's host name.",
  ),
  wait: setting(
    'E3D_PILOT_HOST_WAIT',
    seconds.positive().default(120),
    'Seconds that work under way waits for a worker or a store that has stopped answering.',
  ),
};
