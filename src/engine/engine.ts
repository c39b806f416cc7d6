import { join } from 'node:path';
import type { Env } from '../core/setting.ts';
import { engineSettings } from '../core/settings.ts';
import { sha256 } from '../system/digest.ts';
import { readJsonIfPresent } from '../system/files.ts';
import { homePath } from '../system/home.ts';
import type { Build } from '../system/installation.ts';
import { isRunning } from '../system/liveness.ts';

export interface ServerState {
  pid: number;
  program: string;
  port: number;
  uiPort: number;
  /** False until it has answered. */
  ready: boolean;
}

export interface WorkerState {
  pid: number;
  build: Build;
  address: string;
  taskQueue: string;
  store?: string;
  /** Started by `e3d-pilot worker`, so that no command replaces it. */
  foreground?: boolean;
}

/** Written by the worker itself, once it is polling. */
export interface WorkerReady {
  pid: number;
  /** Whether the namespace has our search attributes. */
  searchable: boolean;
}

/** One Temporal and the worker that serves this home on it. Its state is files in `dir`. */
export class Engine {
  readonly home: string;
  readonly name: string;
  readonly dir: string;
  readonly external: string | undefined;
  readonly namespace: string;

  constructor(readonly env: Env) {
    this.home = homePath(env);
    this.external = engineSettings.address.read(env);
    this.namespace = this.external ? engineSettings.namespace.read(env) : 'default';
    this.name = this.external ? `engine-${sha256(`${this.external} ${this.namespace}`).slice(0, 8)}` : 'engine';
    this.dir = join(this.home, this.name);
  }

  file(name: string): string {
    return join(this.dir, name);
  }

  /** The last server that was started, whether or not it still runs. */
  get lastServer(): ServerState | undefined {
    return readJsonIfPresent(this.file('server.json'));
  }

  get server(): ServerState | undefined {
    const state = this.lastServer;
    return isRunning(state?.pid, this.dir) ? state : undefined;
  }

  get worker(): WorkerState | undefined {
    const state = readJsonIfPresent<WorkerState>(this.file('worker.json'));
    return isRunning(state?.pid, this.dir) ? state : undefined;
  }

  readiness(worker: WorkerState | undefined): WorkerReady | undefined {
    const ready = readJsonIfPresent<WorkerReady>(this.file('ready.json'));
    return worker && ready?.pid === worker.pid ? ready : undefined;
  }

  get address(): string | undefined {
    const server = this.external ? undefined : this.server;
    return this.external ?? (server?.ready ? `127.0.0.1:${server.port}` : undefined);
  }
}

export interface EngineStatus {
  running: boolean;
  mode: 'embedded' | 'external';
  address: string | null;
  namespace: string;
  ui_url: string | null;
  server_pid: number | null;
  worker_pid: number | null;
  home: string;
}

export function engineStatus(engine: Engine): EngineStatus {
  const { server, worker, address, namespace, home } = engine;
  return {
    running: address !== undefined && engine.readiness(worker) !== undefined,
    mode: engine.external ? 'external' : 'embedded',
    address: address ?? null,
    namespace,
    ui_url: server ? `http://127.0.0.1:${server.uiPort}` : null,
    server_pid: server?.pid ?? null,
    worker_pid: worker?.pid ?? null,
    home,
  };
}
