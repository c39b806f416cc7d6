import { appendFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Sampler, samplingQueue } from '../core/mcp/sampling.ts';
import { BILLING_TOKENS, mcpSettings, REMOTE_DEFAULTS } from '../core/mcp/settings.ts';
import type { Caller } from '../core/profile.ts';
import type { Env } from '../core/setting.ts';
import { debateSettings, pipelineSettings } from '../core/settings.ts';
import { Engine } from '../engine/engine.ts';
import { ensureFolder, namesIn } from '../system/files.ts';
import { openHome } from '../system/home.ts';
import { loadProfile } from '../system/profile.ts';
import { type Context, createContext } from './context.ts';
import { attachJob } from './jobs.ts';

/** Whom a server is answering. */
export interface Visitor {
  /** Owns a daily budget, and the debates that it starts. */
  principal: string;
  /** Whether they come over the network, and so spend the operator's money. */
  remote: boolean;
  /** Their editor's own models, if it lends them. */
  sampler?: Sampler;
}

export interface CallerContext extends Context {
  visitor: Visitor;
  profile: Context['profile'] & { caller: Caller };
}

function callerOf({ principal, remote, sampler }: Visitor, env: Env): Caller {
  return {
    principal,
    dailyCalls: mcpSettings.dailyCalls.read(env) ?? (remote ? REMOTE_DEFAULTS.dailyCalls : undefined),
    dailyTokens: mcpSettings.dailyTokens.read(env) ?? (remote ? REMOTE_DEFAULTS.dailyTokens : undefined),
    editorPid: sampler && process.pid,
  };
}

/** For a server: a context for each request, with the user config as it is then, all on one connection to the engine. */
export function callerContexts(shell: Env, cwd: string, log: Context['say']) {
  let shared: Context | undefined;
  return (visitor: Visitor, say = log): CallerContext => {
    shared ??= createContext(shell, cwd, log);
    const profile = loadProfile(shell, cwd);
    const phases = [mcpSettings.maxPhases, pipelineSettings.maxPhases].map(({ read }) => read(profile.env));
    // Providers and agents get a job's environment, and have no business with the server's tokens.
    const isToken = (name: string): boolean => name === mcpSettings.authTokens.name || BILLING_TOKENS.test(name);
    const kept = Object.fromEntries(Object.entries(profile.env).filter(([name]) => !isToken(name)));
    const env = { ...kept, [pipelineSettings.maxPhases.name]: String(Math.min(...phases)) };
    // A stand-in would show a stranger's question to a vendor that is not on the panel.
    if (visitor.remote) env[debateSettings.synthesisFallback.name] = 'off';
    const fallbacks = visitor.remote ? {} : profile.fallbacks;
    return { ...shared, say, env, visitor, profile: { ...profile, env, fallbacks, caller: callerOf(visitor, env) } };
  };
}

export type ContextFor = ReturnType<typeof callerContexts>;

/** Answers the job's calls to the editor's models, in the background, until the job ends. */
export function lendEditor(context: CallerContext, job: string): void {
  const { sampler } = context.visitor;
  if (!sampler) return;
  const serve = async (): Promise<void> => {
    const [, { serveSampling }] = await Promise.all([context.keepEngineUp(), import('../engine/sampling-worker.ts')]);
    const ended = attachJob(context, job).catch(() => {});
    await serveSampling(new Engine(context.env), samplingQueue(job, process.pid), sampler, ended);
  };
  serve().catch((error) => console.error(`The editor's models cannot serve job ${job}:`, error));
}

const MINUTE_MS = 60_000;

/**
 * Counts requests against the caller's rate limit. Returns the seconds to wait when they are over it. Each request is one
 * byte of a file for that minute, so that several servers share the count without a lock.
 */
export function countRequests({ env, visitor }: CallerContext, requests: number): number | undefined {
  const folder = join(openHome(env), 'callers', 'rates', visitor.principal);
  const now = Date.now();
  const minute = Math.floor(now / MINUTE_MS);
  const path = join(folder, String(minute));
  ensureFolder(folder);
  for (const name of namesIn(folder)) if (Number(name) < minute - 1) rmSync(join(folder, name), { force: true });
  appendFileSync(path, '.'.repeat(requests));
  return statSync(path).size > mcpSettings.ratePerMinute.read(env)
    ? Math.ceil(((minute + 1) * MINUTE_MS - now) / 1000)
    : undefined;
}
