import { UserError } from '../core/errors.ts';
import type { Remote } from '../core/forge/remote.ts';
import { redactor } from '../core/redact.ts';
import type { Env } from '../core/setting.ts';
import { ask, configEnv, GitError } from './git.ts';
import { usesLfs } from './lfs.ts';
import { commitOf, type Repository } from './repository.ts';

type Login = NonNullable<Remote['login']>;

export interface OriginAccess {
  repository: Repository;
  env: Env;
  /** What the repository calls the remote. */
  name: string;
  remote: Remote;
  /** The URL as the config has it. */
  written: string;
  /** Only if it is meant for the remote's host. */
  token?: string;
  timeoutMs: number;
}

const HELPER = `!f() { printf 'username=%s\\npassword=%s\\n' "$E3D_GIT_USERNAME" "$E3D_GIT_PASSWORD"; }; f`;
const TURNED_AWAY = /Authentication failed|could not read (?:Username|Password)|error: 40[13]|repository .* not found/i;

/** The remote that work is published to, reached with a token, with the login in its URL, or as the user's own git reaches it. */
export class Origin {
  constructor(readonly access: OriginAccess) {}

  /** Settings go through the environment, since any user can read a command line. */
  #environment(login: Login | undefined): Env {
    const { env, remote, written, timeoutMs } = this.access;
    const settings = [
      ['advice.pushUpdateRejected', 'false'],
      // Git's HTTP helper outlives a git that we have ended, unless it gives up by itself.
      ['http.lowSpeedLimit', '1'],
      ['http.lowSpeedTime', String(Math.ceil(timeoutMs / 1000))],
    ];
    if (login && remote.site) {
      // The user's own helpers are left out, or they would store this login, or erase theirs when it fails.
      settings.push(['credential.helper', ''], [`credential.${new URL(remote.site).origin}.helper`, HELPER]);
      // Git would put the URL, with its login, on that helper's command line.
      if (remote.login) settings.push([`url.${remote.url}.insteadOf`, written]);
    }
    return {
      ...configEnv(env, settings),
      GCM_INTERACTIVE: 'never',
      // A long upload would otherwise be silent, and be taken for one that hangs.
      GIT_LFS_FORCE_PROGRESS: '1',
      ...(login && { GIT_ASKPASS: '', E3D_GIT_USERNAME: login.username, E3D_GIT_PASSWORD: login.password }),
    };
  }

  async #run(action: string, args: string[]): Promise<string> {
    const { repository, remote, token, timeoutMs } = this.access;
    const ours = [token ? { username: 'x-access-token', password: token } : undefined, remote.login];
    const logins = ours.filter((login) => login !== undefined);
    let problem = '';
    for (const login of remote.login?.password ? logins : [...logins, undefined]) {
      try {
        return await repository.git(args, { env: this.#environment(login), timeoutMs });
      } catch (error) {
        if (!(error instanceof GitError)) throw error;
        const turnedAway = TURNED_AWAY.test(error.message);
        // That there was nothing more to try says less than why the token failed.
        if (!turnedAway || !problem) problem = error.message;
        if (!turnedAway) break;
      }
    }
    const redact = redactor(logins.map(({ password }) => password).filter(Boolean));
    const fix = TURNED_AWAY.test(problem) ? 'Give the token access to the repository' : 'Mend that';
    throw new UserError(
      redact(
        `Cannot ${action} ${remote.url}: ${problem.replace(/^git \S+ failed: |\.$/g, '')}. ${fix}, and try again.`,
      ),
    );
  }

  /** Where the branch is now. Nothing is fetched. */
  async peek(branch: string): Promise<string | undefined> {
    const ref = `refs/heads/${branch}`;
    const rows = (await this.#run('read', ['ls-remote', '--heads', '--', this.access.name, ref])).split('\n');
    return rows.map((row) => row.split('\t')).find(([, name]) => name === ref)?.[0];
  }

  /** Moves no ref, so it never collides with the user's own fetch or with another of ours. */
  async fetch(commit: string): Promise<void> {
    if (await commitOf(this.access.repository.git, commit)) return;
    const flags = ['--progress', '--no-tags', '--no-recurse-submodules', '--no-write-fetch-head', '--no-prune'];
    await this.#run('fetch from', ['fetch', ...flags, '--', this.access.name, commit]);
  }

  async #send(action: string, source: string, branch: string): Promise<void> {
    const flags = ['--no-follow-tags', '--recurse-submodules=no'];
    await this.#run(action, ['push', ...flags, '--', this.access.name, `${source}:refs/heads/${branch}`]);
  }

  async push(commit: string, branch: string): Promise<void> {
    // In a refspec, an empty source would delete the branch, and a leading plus would force it.
    if (!/^[\da-f]{40,64}$/.test(commit)) throw new Error(`${commit} is not a commit's id.`);
    const { repository, name } = this.access;
    // Git LFS uploads from a hook, and our git runs none.
    if (usesLfs(repository) && (await ask(repository.git, ['config', 'filter.lfs.clean'])))
      await this.#run('upload Git LFS files to', ['lfs', 'push', '--', name, commit]);
    await this.#send(`push ${branch} to`, commit, branch);
  }

  delete(branch: string): Promise<void> {
    return this.#send(`delete ${branch} from`, '', branch);
  }
}
