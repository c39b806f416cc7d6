import type { SearchReport, Usage } from '../core/job.ts';
import type { Access, Thinking } from '../core/provider-spec.ts';
import type { Env, Setting } from '../core/setting.ts';
import type { TaskTool } from '../core/task-graph.ts';
import type { Cap } from '../spend/caps.ts';
import type { Sandbox } from '../system/sandbox.ts';

export interface ProviderCall {
  /** The job's id. */
  job: string;
  prompt: string;
  /** From `name:model`, else the provider's own default. */
  model?: string;
  thinking?: Thinking;
  access: Access;
  /** Set when the task allows only some of the tools that go with its access. */
  tools?: TaskTool[];
  stage: string;
  task?: string;
  /** The worktree and its bounds. Absent for text-only calls, which run in an empty folder. */
  sandbox?: Sandbox;
  /** The environment of the shell that started the job. */
  env: Env;
  /** The same without our keys, for commands that an agent runs. */
  commandEnv: Env;
  /**
   * This attempt's private folder. It is the same after a crash, so what is kept there resumes the attempt. It is
   * deleted once the result is stored. Further supervised processes go in `commands/<name>` below it.
   */
  dir: string;
  /** Like `dir`, but shared by all attempts at the call, so that what is kept there outlasts a retry or a quota wait. */
  lastingDir: string;
  /** Hides the job's secrets. */
  redact(text: string): string;
  timeoutMs: number;
  /** A ceiling on the reply, besides the provider's own. Only an API can keep to it. */
  maxTokens?: number;
  /** Tells the governor what this attempt has used so far. It rejects with a `budget` failure when a cap allows no more. */
  spent(usage: Usage, model?: string): Promise<void>;
  /** Tells the user why the call is waiting. */
  note?(detail: string): void;
  /** For `breakerReason`. */
  maxTurns: number;
  signal: AbortSignal;
  search: boolean;
}

export interface Answer {
  text: string;
  /** The model that answered, when the provider says. */
  model?: string;
  /** Absent when the provider reports no counts. `usd` is set only when it reports a cost. */
  usage?: Usage;
  search?: SearchReport;
  /** How long the provider took, when that may differ from how long this worker waited. */
  seconds?: number;
}

export interface Provider {
  name: string;
  kind: 'cli' | 'api' | 'executable' | 'editor' | 'remote';
  /** The vendor whose models it serves, or null when that depends on the model. */
  family: string | null;
  /** Only the levels that it can enforce. */
  access: readonly Access[];
  /** Whether it may judge a spec or a diff from the prompt alone, though it cannot read the repository. */
  judges?: boolean;
  settings: Setting[];
  /** Variables that hold its keys. Each also has a `_FILE` form. */
  keys: string[];
  /** Whether it takes a thinking level. */
  thinks?: boolean;
  /** Whether it can use its vendor's web search. */
  searches?: boolean;
  /** Most calls at once, when the general default is too many. */
  concurrency?: number;
  /** Caps that hold for its calls besides the job's own. */
  caps?: Cap[];
  /** Its id in the price table. */
  priceVendor?: string;
  defaultModel(env: Env): string | undefined;
  /** Its own `_TIMEOUT` setting, in seconds. */
  timeout?(env: Env): number | undefined;
  /** Why it cannot be used, with the fix. It starts no process and sends nothing. */
  missing(env: Env, model?: string): string | undefined;
  /** For a provider that is a program: whether that is there at all. */
  isInstalled?(env: Env): boolean;
  /** A slower check of the same kind, which may start a process but calls no model. */
  probe?(env: Env): Promise<string | undefined>;
  /** Whether it may be picked unasked: logged in, or configured for us. A key in the environment is not enough. */
  volunteers(env: Env): boolean;
  /** The models that it can use with this user's logins and keys, as `name:model` takes them. No model is called. */
  listModels?(env: Env): Promise<string[]>;
  /** Names of its other models that stay valid from release to release. */
  aliases?(env: Env): string[];
  /** Throws `CallError`. */
  call(call: ProviderCall): Promise<Answer>;
}
