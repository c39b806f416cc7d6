import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3';
import { hostsSettings } from '../core/hosts/settings.ts';
import type { Env } from '../core/setting.ts';
import { awsCredentials } from '../providers/api/vendors/aws-credentials.ts';
import { missingKey, readKey } from '../providers/keys.ts';
import { type Entry, REQUEST_MS, type Shelf } from './store.ts';

async function credentialsOf(env: Env) {
  const accessKeyId = hostsSettings.keyId.read(env);
  if (!accessKeyId) {
    const current = await awsCredentials(env);
    // The client asks again only when it is told of an end.
    return async () => ({ ...(await current()), expiration: new Date(Date.now() + 360_000) });
  }
  const secretAccessKey = readKey(hostsSettings.secret.name, env);
  if (!secretAccessKey) throw new Error(missingKey(hostsSettings.secret.name, env));
  return { accessKeyId, secretAccessKey };
}

/** Keeps objects in an S3-compatible bucket. It needs only plain reads, writes, deletes and lists. */
export async function bucketShelf(Bucket: string, prefix: string, env: Env): Promise<Shelf> {
  // Its notice of which Node versions later releases will need is nothing that our users can act on.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const endpoint = hostsSettings.endpoint.read(env);
  const client = new S3Client({
    endpoint,
    forcePathStyle: endpoint !== undefined,
    region: hostsSettings.region.read(env),
    credentials: await credentialsOf(env),
    defaultsMode: 'standard',
    // Our signatures cover the content, and many compatible services refuse AWS's newer checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
  const at = (key: string) => ({ Bucket, Key: `${prefix}/${key}` });
  const bounded = () => ({ abortSignal: AbortSignal.timeout(REQUEST_MS) });
  return {
    async get(key) {
      try {
        return await (await client.send(new GetObjectCommand(at(key)), bounded())).Body?.transformToString();
      } catch (error) {
        if (error instanceof NoSuchKey) return undefined;
        throw error;
      }
    },
    put: async (key, Body) => void (await client.send(new PutObjectCommand({ ...at(key), Body }), bounded())),
    remove: async (key) => void (await client.send(new DeleteObjectCommand(at(key)), bounded())),
    async list(folder) {
      const entries: Entry[] = [];
      const wanted = { Bucket, Prefix: `${prefix}/${folder}/`, Delimiter: '/' };
      for await (const { Contents = [] } of paginateListObjectsV2({ client }, wanted, bounded())) {
        for (const { Key = '', LastModified } of Contents) {
          if (Key !== wanted.Prefix)
            entries.push({ key: Key.slice(prefix.length + 1), modifiedAt: Number(LastModified) });
        }
      }
      return entries;
    },
  };
}
