import { join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import type { Engine } from '../engine/engine.ts';
import { DRAIN_MS } from '../engine/lifecycle.ts';
import { sha256 } from '../system/digest.ts';
import { readJsonIfPresent } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import { userHome } from '../system/programs.ts';

export const MANAGERS = ['systemd', 'launchd'] as const;
export type ManagerName = (typeof MANAGERS)[number];

/** What `engine install` keeps in the home folder, in a file that only the user can read. */
export interface Installation {
  manager: ManagerName;
  file: string;
  command: string[];
  /** The engine's settings, which may hold a key and so stay out of the unit. */
  env: Env;
}

export const installationFile = ({ home, name }: Engine): string => join(home, `${name}.service.json`);

/** Under launchd. systemd has its journal. */
export const watchLog = ({ home }: Engine): string => join(home, 'watch.log');

export const installationOf = (engine: Engine): Installation | undefined => readJsonIfPresent(installationFile(engine));

/** One service manager's terms for one engine. */
export interface Service {
  file: string;
  program: string;
  text(command: string[]): Promise<string>;
  /** Each is a list of arguments for `program`. It is no fault if one of `stop` finds nothing to stop. */
  start: string[][];
  stop: string[][];
}

const STOP_SECONDS = DRAIN_MS / 1000 + 30;
const RESTART_SECONDS = 10;

/** Each home folder and Temporal has a service of its own. */
function serviceName(engine: Engine): string {
  const usual = join(homePath({ HOME: engine.env.HOME }), 'engine');
  return engine.dir === usual ? 'e3d-pilot' : `e3d-pilot-${sha256(engine.dir).slice(0, 8)}`;
}

/** One word of a unit file, in which `%` would begin a specifier. */
function unitWord(text: string): string {
  const escaped = text
    .replace(/["\\]/g, '\\$&')
    .replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `"${escaped.replaceAll('%', '%%')}"`;
}

function systemd(engine: Engine): Service {
  const unit = `${serviceName(engine)}.service`;
  // systemd refuses a program whose own path has a quote or a backslash in it, and expands `$` in arguments.
  const line = (command: string[]): string =>
    ['/bin/sh', '-c', 'exec "$@"', 'sh', ...command].map((word) => unitWord(word.split('$').join('$$'))).join(' ');
  return {
    file: join(engine.env.XDG_CONFIG_HOME || join(userHome(engine.env), '.config'), 'systemd/user', unit),
    program: 'systemctl',
    text: async (command) => `[Unit]
Description=e3d-pilot: keeps jobs and schedules running

[Service]
ExecStart=${line(command)}
Environment=${unitWord(`${engineSettings.home.name}=${engine.home}`)}
Restart=always
RestartSec=${RESTART_SECONDS}
# Agents are paid for, so they outlive the engine and are adopted at its next start.
KillMode=process
TimeoutStopSec=${STOP_SECONDS}

[Install]
WantedBy=default.target
`,
    start: [['daemon-reload'], ['enable', unit], ['restart', unit]].map((args) => ['--user', ...args]),
    stop: [['--user', 'disable', '--now', unit]],
  };
}

function launchd(engine: Engine): Service {
  const label = `local.${serviceName(engine)}`;
  const file = join(userHome(engine.env), 'Library/LaunchAgents', `${label}.plist`);
  const domain = `gui/${process.getuid?.()}`;
  return {
    file,
    program: 'launchctl',
    text: async (command) =>
      `${(await import('plist')).build({
        Label: label,
        ProgramArguments: command,
        EnvironmentVariables: { [engineSettings.home.name]: engine.home },
        RunAtLoad: true,
        KeepAlive: true,
        ThrottleInterval: RESTART_SECONDS,
        AbandonProcessGroup: true,
        ExitTimeOut: STOP_SECONDS,
        StandardErrorPath: watchLog(engine),
      })}\n`,
    start: [
      ['enable', `${domain}/${label}`],
      ['bootstrap', domain, file],
    ],
    stop: [['bootout', `${domain}/${label}`]],
  };
}

export const serviceFor = (engine: Engine, manager: ManagerName): Service => ({ systemd, launchd })[manager](engine);
