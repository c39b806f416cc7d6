/** A remote's URL, taken apart. */
export interface Remote {
  /** Without credentials, so it can be shown. */
  url: string;
  hostname: string;
  /** For an HTTP remote: the server's address, with any path that comes before the owner. */
  site?: string;
  owner: string;
  repo: string;
  login?: { username: string; password: string };
}

const SCP_FORM = /^((?:[^@/]+@)?(?:\[[\da-f:]+\]|[^@/:]+)):(?!\/\/|:)\/?(.+)$/i;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Undefined for a folder, and for anything else that names no `owner/repo` on a server. */
export function parseRemote(text: string): Remote | undefined {
  const scp = SCP_FORM.exec(text);
  const address = scp ? `ssh://${scp[1]}/${scp[2]}` : text;
  if (!/^(?:https?|ssh|git|git\+ssh|ssh\+git):\/\//i.test(address) || !URL.canParse(address)) return undefined;
  const url = new URL(address);
  const path = url.pathname.replace(/(?:\.git)?\/*$/, '').split('/');
  const [owner, repo] = path.splice(-2).map(decoded);
  if (!owner || !repo) return undefined;
  const names = { hostname: url.hostname.toLowerCase(), owner, repo };
  const login = { username: decoded(url.username), password: decoded(url.password) };
  url.password = '';
  if (!url.protocol.startsWith('http')) return { url: scp ? text : url.href, ...names };
  url.username = '';
  return {
    url: url.href,
    site: `${url.origin}${path.join('/')}`,
    ...names,
    ...((login.username || login.password) && { login }),
  };
}
