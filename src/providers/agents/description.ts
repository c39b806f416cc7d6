import type { Usage } from '../../core/job.ts';
import type { Env, Setting } from '../../core/setting.ts';
import type { Finished } from '../../system/supervised.ts';
import type { Answer, Provider, ProviderCall } from '../provider.ts';

export interface CliCall extends ProviderCall {
  /** A new folder for the CLI's configuration and state, which goes when the call ends. */
  state: string;
}

/** How to start a CLI for one call. Relative paths are inside the call's state folder. */
export interface Invocation {
  args: string[];
  /** Added to an environment that has none of our keys but the CLI's own. */
  env?: Env;
  /** Standard input, when it is not the prompt as it stands. */
  input?: string;
  files?: Record<string, string>;
  /** Where the CLI will look for the login, when it is kept from the user's own configuration folder. */
  login?: string;
  /** Files of the user's that the CLI may read: where it looks for each, and where each is. */
  links?: Record<string, string>;
  /** Folders that the sandbox would hide, and that the program is installed in. */
  installedIn?: string[];
}

/** How to read what a CLI prints. */
export interface Stream<Event> {
  /** The name and exact arguments of each tool call that the event starts. */
  toolCalls(event: Event): unknown[];
  /** A value that all events of one model turn share, or undefined for an event that marks no turn. */
  turn(event: Event): unknown;
  /** For a CLI whose retries have no switch: the error that an event or a line of its log says it will retry. */
  retrying?(entry: { event?: Event; log?: string }): string | undefined;
  usage(events: Event[]): Usage | undefined;
  /** The model at work, for a CLI that gives no price until it has finished. */
  model?(events: Event[]): string | undefined;
  /** Throws the failure that the stream reports, whatever the exit code. Undefined when the stream has no ending. */
  answer(events: Event[], finished: Finished, call: CliCall): Pick<Answer, 'text' | 'model'> | undefined;
}

/** What is particular to one agent CLI. */
export interface CliDescription<Event>
  extends Pick<Provider, 'name' | 'family' | 'access' | 'keys' | 'thinks' | 'priceVendor'> {
  program: string;
  model?: string;
  /** Its other models' lasting names. */
  aliases?: string[];
  /** Default seconds for a text-only call, when the general limit is too long. */
  textTimeout?: number;
  settings?: Setting[];
  /** Used only where it is named, even when logged in. */
  optIn?: boolean;
  /**
   * `whole`: the CLI runs inside our sandbox. `commands`: it keeps its own file tools to the worktree, and `launch` has
   * its commands confined.
   */
  confines: 'whole' | 'commands';
  /** Its tools cannot be handed out one by one, so as a coder it always has a shell. */
  needsShell?: boolean;
  /** Paths in a repository from which it loads code, with no switch to stop that. */
  repositoryHooks?: string[];
  loginFile(env: Env): string;
  /** Default: whether the login file exists. */
  isLoggedIn?(env: Env): boolean;
  /** The keys that it gets. Default: all of them, or none once it is logged in, since a key would be billed instead. */
  keysFor?(env: Env, model?: string): string[];
  /** Why it must not run, with the fix. */
  refusal?(env: Env): string | undefined;
  /** Its arguments for listing models, and the models in what it then prints. */
  models?: { args: string[]; parse(output: string): string[] };
  launch(call: CliCall): Invocation;
  stream: Stream<Event>;
}
