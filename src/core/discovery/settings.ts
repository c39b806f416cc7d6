import * as z from 'zod';
import { optionalText, seconds, setting } from '../setting.ts';

export const discoverySettings = {
  webSearch: setting(
    'E3D_PILOT_DISCOVER_WEB_SEARCH',
    z.stringbool().default(true),
    "Whether providers with a web search use it in `discover`. Parts of the repository's docs then reach a search engine.",
  ),
  forgeTimeout: setting(
    'E3D_PILOT_DISCOVER_FORGE_TIMEOUT',
    seconds.positive().default(20),
    'Seconds that `discover` and `ideate` wait for issues and pull requests, before they go on without them.',
  ),
  jevKey: setting(
    'TYPESAFE_API_KEY',
    optionalText,
    "When set, TypeSafe's Jev checks each new idea for a repeat of a live one. `TYPESAFE_API_KEY_FILE` also works.",
  ),
  jevBaseUrl: setting(
    'TYPESAFE_BASE_URL',
    z.url({ protocol: /^https?$/ }).default('https://api.typesafe.ai'),
    "TypeSafe's endpoint, or any compatible one.",
  ),
  jevModel: setting('TYPESAFE_DEFAULT_MODEL', z.string().default('jev-latest'), 'The Jev model.'),
};
