import picomatch from 'picomatch';

// Case is ignored because two spellings name one file on macOS. The `s` flag keeps a newline in a name from hiding it.
const OPTIONS = { bash: true, dot: true, nonegate: true, noextglob: true, flags: 'is' };

/** A test for paths. `*` crosses `/`, dotfiles match, and a folder covers its contents. */
export function globMatcher(globs: string[]): (path: string) => boolean {
  const patterns = globs.flatMap((glob) => {
    const bare = glob
      .normalize()
      .replace(/^(\.?\/)+/, '')
      .replace(/\/+$/, '');
    const literal = bare.replace(/[()|+]/g, '\\$&');
    return bare === '' || bare === '.' ? ['**'] : [literal, `${literal}/**`];
  });
  if (patterns.length === 0) return () => false;
  const matches = picomatch(patterns, OPTIONS);
  // An accent can be stored in two ways.
  return (path) => matches(path.normalize());
}

/** Whether either glob, read as a path, falls under the other. */
export function globsOverlap(one: string, other: string): boolean {
  return globMatcher([one])(other) || globMatcher([other])(one);
}
