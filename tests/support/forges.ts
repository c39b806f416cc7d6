import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { startGitea } from './gitea.ts';
import { startGithub } from './mock-github.ts';
import { write } from './world.ts';

const STARTERS = { github: startGithub, gitea: startGitea };

/** A forge's server for the tests around the call. Its fields are there once they begin. */
export function useHost(backend, scratch) {
  // Never the blocking kind: the servers that it talks to are in this process.
  const gitIn =
    (cwd) =>
    async (...args) =>
      (await execa('git', args, { cwd, env: scratch.env, extendEnv: false })).stdout;

  const host = {
    /** Gives the checkout a new repository on the forge as its origin. Returns what other people can do there. */
    async hosting(path) {
      const hosted = await host.create();
      const [git, bare] = [gitIn(path), gitIn(hosted.bare)];
      const urlWithToken = hosted.url.replace('://', `://someone:${host.token}@`);
      await git('remote', 'add', 'origin', hosted.url);
      await git('push', '--quiet', urlWithToken, 'main');
      await hosted.settle?.();
      const tip = (branch) => bare('for-each-ref', '--format=%(objectname)', `refs/heads/${branch}`);
      return {
        ...hosted,
        urlWithToken,
        tip,
        git: bare,

        /** Somebody else pushes a commit, from a clone of their own. */
        async push(branch, file, text) {
          const clone = `${path}-clone-${Math.random()}`;
          const from = (await tip(branch)) ? branch : 'main';
          await git('clone', '--quiet', '--branch', from, hosted.bare, clone);
          write(join(clone, file), text);
          await gitIn(clone)('add', '--all');
          await gitIn(clone)('commit', '--quiet', '--message', `Change ${file}`);
          await gitIn(clone)('push', '--quiet', urlWithToken, `HEAD:refs/heads/${branch}`);
          return tip(branch);
        },

        /** Until the returned function is called. */
        refusePushes() {
          const hook = join(hosted.bare, backend === 'gitea' ? 'hooks/pre-receive.d/policy' : 'hooks/pre-receive');
          write(hook, '#!/bin/sh\necho "Pushes are frozen today." >&2\nexit 1\n', 0o755);
          return () => write(hook, '#!/bin/sh\n');
        },
      };
    },
  };
  // The first run installs Gitea.
  beforeAll(async () => void Object.assign(host, await STARTERS[backend](scratch)), 900_000);
  afterEach(() => expect(host.server.faults.splice(0)).toEqual([]));
  afterAll(() => host.stop?.());
  return host;
}
