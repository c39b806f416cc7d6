import { describe, expect, test } from 'vitest';
import { useCheckouts } from './support/checkout.ts';

const { checkout, pathWith } = useCheckouts();

describe('choosing a forge', () => {
  const repo = checkout();
  async function opened(url, backend, env) {
    repo.git('config', 'remote.origin.url', url);
    return repo.forge(backend, env);
  }
  const TOKENS = { GH_TOKEN: 't1', GH_ENTERPRISE_TOKEN: 't2', GITEA_TOKEN: 't3' };

  test('finds the server and the repository in every form of remote', async () => {
    const PATH = pathWith('ssh', 'case $3 in work) echo "hostname github.com";; *) echo "hostname $3";; esac');
    repo.git('config', 'url.https://github.com/.insteadOf', 'gh:');
    for (const [url, backend, env, expected] of [
      ['https://github.com/o/r', 'auto', {}, 'https://github.com/o/r/blob'],
      ['https://me:hunter2@GitHub.com/o/r.js.git/', 'auto', {}, 'https://github.com/o/r.js/blob'],
      ['git@github.com:o/r.git', 'auto', {}, 'https://github.com/o/r/blob'],
      ['ssh://git@ssh.github.com:443/o/r.git', 'auto', {}, 'https://github.com/o/r/blob'],
      ['git@work:o/r', 'auto', {}, 'https://github.com/o/r/blob'],
      ['gh:o/r', 'auto', {}, 'https://github.com/o/r/blob'],
      ['git@ghe.test:o/r', 'auto', { GH_HOST: 'ghe.test' }, 'https://ghe.test/o/r/blob'],
      ['https://ghe.test/o/r', 'auto', { GITHUB_API_URL: 'https://ghe.test/api/v3/' }, 'https://ghe.test/o/r/blob'],
      ['https://ghe.test:8443/o/r', 'github', {}, 'https://ghe.test:8443/o/r/blob'],
      [
        'ssh://git@tea.test:2222/o/r',
        'auto',
        { GITEA_URL: 'http://tea.test:3000/' },
        'http://tea.test:3000/o/r/src/commit',
      ],
      ['git@ssh.tea.test:o/r', 'gitea', { GITEA_URL: 'https://tea.test' }, 'https://tea.test/o/r/src/commit'],
      ['ssh://git@tea.test:2222/o/r', 'gitea', {}, 'https://tea.test/o/r/src/commit'],
      ['https://hunter2@tea.test/a/b/o/r.git', 'gitea', {}, 'https://tea.test/a/b/o/r/src/commit'],
    ]) {
      const forge = await opened(url, backend, { ...TOKENS, PATH, ...env });
      expect(forge.fileUrl('abc', 'a (1)/#.md'), url).toBe(`${expected}/abc/a%20%281%29/%23.md`);
      expect(forge.remote.url).not.toContain('hunter2');
    }
    for (const url of ['https://github.com.evil.test/o/r', 'https://other.test/github.com/r', '/srv/o/r.git', '../r']) {
      const forge = await opened(url, 'auto', TOKENS);
      expect([forge.backend, forge.attention], url).toEqual(['local', undefined]);
    }
  });

  test('gives a token only to its own host, and says what is missing', async () => {
    const bare = await opened('git@github.com:o/r', 'auto', { GH_ENTERPRISE_TOKEN: 't2', GITEA_TOKEN: 't3' });
    expect(bare).toMatchObject({
      backend: 'local',
      attention: expect.stringMatching(/Set GH_TOKEN, or run "gh auth login/),
    });
    const tea = await opened('https://tea.test/o/r', 'auto', { GITEA_URL: 'https://tea.test' });
    expect(tea.attention).toMatch(/Set GITEA_TOKEN/);
    for (const [url, backend, env, message] of [
      ['/srv/r.git', 'gitea', TOKENS, /no remote to publish to with a URL/],
      ['https://ghe.test/o/r', 'github', { GH_TOKEN: 't1', GH_HOST: 'ghe.test' }, /Set GH_ENTERPRISE_TOKEN/],
      ['https://other.test/o/r', 'github', { ...TOKENS, GH_HOST: 'ghe.test' }, /no token for https:\/\/other.test/],
      [
        'https://github.com/o/r',
        'github',
        { GITHUB_TOKEN: 't', GITHUB_API_URL: 'https://ghe.test/api/v3' },
        /no token/,
      ],
      ['https://tea.test:1/o/r', 'gitea', { ...TOKENS, GITEA_URL: 'https://tea.test' }, /Set GITEA_URL to/],
      ['https://github.com/o/r', 'gitea', TOKENS, /the remote is on https:\/\/github.com/],
      ['https://github.com/o/r', 'auto', { GH_TOKEN: 'two\nlines' }, /^GH_TOKEN holds more than a token/],
    ])
      await expect(opened(url, backend, env), url).rejects.toThrow(message);
  });
});
