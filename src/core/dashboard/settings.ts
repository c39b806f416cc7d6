import * as z from 'zod';
import { optionalText, setting } from '../setting.ts';

const webUrl = z.url({ protocol: /^https?$/ }).optional();

export const dashboardSettings = {
  user: setting(
    'E3D_PILOT_WEB_AUTH_USER',
    z
      .string()
      .regex(/^[^:]*$/, 'a user name cannot hold ":"')
      .optional(),
    'The name to sign in with, which decisions are recorded under. Without it, a one-time login link is printed.',
  ),
  password: setting('E3D_PILOT_WEB_AUTH_PASS', optionalText, 'Its password. No agent gets it.'),
  origin: setting(
    'E3D_PILOT_WEB_ORIGIN',
    webUrl,
    'The address of your own proxy or tunnel, such as `https://pilot.example.com`. Other hosts than this and loopback are refused.',
  ),
  temporalUi: setting('E3D_PILOT_WEB_TEMPORAL_UI', webUrl, 'The UI of an external Temporal, for links from runs.'),
};
