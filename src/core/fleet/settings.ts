import * as z from 'zod';
import { optionalText, positiveWhole, setting } from '../setting.ts';

export const fleetSettings = {
  parallel: setting(
    'E3D_PILOT_FLEET_PARALLEL',
    positiveWhole.max(100).default(4),
    'Repositories of a fleet that are worked on at once, unless `--parallel` says otherwise.',
  ),
  discordToken: setting(
    'DISCORD_BOT_TOKEN',
    optionalText,
    'Lets `fleet discover` read the channels in `social_accounts`.',
  ),
  discordApi: setting(
    'E3D_PILOT_DISCORD_API_URL',
    z.url({ protocol: /^https?$/ }).default('https://discord.com/api/v10'),
    "Where Discord's API is.",
  ),
};
