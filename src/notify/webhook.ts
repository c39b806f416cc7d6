import { rootMessage, UserError } from '../core/errors.ts';
import { inert } from '../core/forge/inert.ts';
import type { Env } from '../core/setting.ts';
import { fetchIn } from '../system/http.ts';
import type { Notice } from './notify.ts';

/** Slack reads `<!channel>` and `<@user>` as pings, and its kin read `@channel`. */
const forChat = (text: string): string =>
  inert(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** The URL is often the hook's only secret, so no message shows more of it than the host. */
export async function postWebhook(address: string, env: Env, notice: Notice, timeoutMs: number): Promise<void> {
  const url = new URL(address);
  const login = url.username && decodeURIComponent(`${url.username}:${url.password}`);
  [url.username, url.password] = ['', ''];
  const fetch = await fetchIn(env);
  const response = await fetch(url, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      ...(login && { authorization: `Basic ${Buffer.from(login).toString('base64')}` }),
    },
    body: JSON.stringify({ ...notice, text: [forChat(notice.subject), notice.url].filter(Boolean).join('\n') }),
    redirect: 'manual',
    signal: AbortSignal.timeout(timeoutMs),
  }).catch((error) => {
    const cause = error.name === 'TimeoutError' ? `no answer in ${timeoutMs / 1000} s` : rootMessage(error);
    throw new UserError(`${url.host} could not be reached (${cause}). Check the webhook's URL.`);
  });
  await response.body?.cancel();
  if (!response.ok)
    throw new UserError(`${url.host} answered with status ${response.status}. Check the webhook's URL.`);
}
