import { positiveWhole, setting } from '../setting.ts';

export const fleetSettings = {
  parallel: setting(
    'E3D_PILOT_FLEET_PARALLEL',
    positiveWhole.max(100).default(4),
    'Repositories of a fleet that are worked on at once, unless `--parallel` says otherwise.',
  ),
};
