import * as z from 'zod';
import { setting } from '../../../core/setting.ts';
import { type ApiDescription, httpUrl, modelSetting } from '../description.ts';
import { connectChat } from './chat.ts';

const model = modelSetting('AZURE_OPENAI_DEPLOYMENT', "The deployment's name");
const baseUrl = setting(
  'AZURE_OPENAI_ENDPOINT',
  httpUrl.optional(),
  "The resource's address, as in `https://my-resource.openai.azure.com`.",
);
const version = setting('AZURE_OPENAI_API_VERSION', z.string().default('2024-10-21'), "The version of Azure's API.");

export const azure: ApiDescription = {
  name: 'azure-openai',
  family: 'openai',
  priceVendor: 'azure',
  prefix: 'AZURE_OPENAI',
  key: 'AZURE_OPENAI_API_KEY',
  model,
  baseUrl,
  settings: [baseUrl, model, version],
  timeout: 120,
  connect: (target) =>
    connectChat(target, {
      baseURL: `${target.baseURL.replace(/\/openai(?:\/v1)?$/, '')}/openai/deployments/${encodeURIComponent(target.model)}`,
      queryParams: { 'api-version': version.read(target.env) },
      apiKey: undefined,
      headers: { 'api-key': target.apiKey },
    }),
};
