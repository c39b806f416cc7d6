import * as z from 'zod';
import type { Thinking } from '../../../core/provider-spec.ts';
import { type Env, setting } from '../../../core/setting.ts';
import { type ApiDescription, httpUrl, modelSetting } from '../description.ts';
import { claudeThinking, within } from '../thinking.ts';
import { AWS_KEYS, awsCredentials, awsSettings } from './aws-credentials.ts';

const regionName = z
  .string()
  .regex(/^[a-z\d-]+$/, 'expected a region such as us-east-1')
  .optional();

const model = modelSetting('BEDROCK_MODEL_ID', 'The id of a model or an inference profile');
const region = setting('AWS_REGION', regionName, 'The AWS region.');
const defaultRegion = setting('AWS_DEFAULT_REGION', regionName, 'The AWS region when `AWS_REGION` is unset.');
const endpoint = setting(
  'AWS_ENDPOINT_URL_BEDROCK_RUNTIME',
  httpUrl.optional(),
  "Bedrock's endpoint. Default: `AWS_ENDPOINT_URL`, or else the region's.",
);

const regionOf = (env: Env): string | undefined => region.read(env) ?? defaultRegion.read(env);

function endpointOf(env: Env): string | undefined {
  const name = regionOf(env);
  return name && (endpoint.read(env) ?? (env.AWS_ENDPOINT_URL || `https://bedrock-runtime.${name}.amazonaws.com`));
}

function reasoningConfig(id: string, level?: Thinking) {
  if (!level || level === 'off') return undefined;
  if (!id.includes('claude')) return { type: 'enabled', maxReasoningEffort: within(level, 'low', 'high') };
  const { thinking, effort } = claudeThinking(id, level);
  return { ...thinking, maxReasoningEffort: effort };
}

/** Models that cannot cache refuse a request with a mark in it. */
const CACHES = /claude-(?:3-7|3-5-haiku|[a-z]+-\d)/;

export const bedrock: ApiDescription = {
  name: 'bedrock',
  family: null,
  priceVendor: 'aws',
  prefix: 'BEDROCK',
  key: 'AWS_BEARER_TOKEN_BEDROCK',
  keyIsOptional: true,
  otherKeys: AWS_KEYS,
  model,
  baseUrl: { name: region.name, read: endpointOf },
  settings: [model, region, defaultRegion, endpoint, ...awsSettings],
  replyTokens: 4096,
  async connect({ env, apiKey, baseURL, model: id, thinking, fetch }) {
    const { createAmazonBedrock } = await import('@ai-sdk/amazon-bedrock');
    const credentialProvider = apiKey ? undefined : await awsCredentials(env);
    return {
      model: createAmazonBedrock({ apiKey, baseURL, region: regionOf(env), credentialProvider, fetch })(id),
      options: { bedrock: { reasoningConfig: reasoningConfig(id, thinking) } },
      cacheMark: CACHES.test(id) ? { bedrock: { cachePoint: { type: 'default' } } } : undefined,
      // Streaming takes an IAM permission of its own, which a role that was made for Converse lacks.
      whole: true,
    };
  },
};
