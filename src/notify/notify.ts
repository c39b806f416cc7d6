import type { Config } from '../core/config.ts';
import { rootMessage } from '../core/errors.ts';
import { forgeSettings } from '../core/forge/settings.ts';
import { redactor, secretsIn } from '../core/redact.ts';
import type { Env } from '../core/setting.ts';
import { oneLine, plain } from '../core/text.ts';
import { sendEmail } from './email.ts';
import { postWebhook } from './webhook.ts';

export interface Notice {
  event: 'published' | 'waiting';
  subject: string;
  body: string;
  repo: string;
  idea_id: string;
  run_id: string;
  url: string | null;
}

const MOST_SECONDS = 15;

/** Tells whoever the config and the environment name. Returns a warning for each channel that failed, and never throws. */
export async function notify(settings: Config['notify'], env: Env, given: Notice): Promise<string[]> {
  const redact = redactor(secretsIn(env));
  const notice = { ...given, subject: oneLine(redact(given.subject), 200), body: plain(redact(given.body)) };
  const timeoutMs = (): number => Math.ceil(Math.min(forgeSettings.timeout.read(env), MOST_SECONDS) * 1000);
  const channels = {
    email: async () => settings?.email?.to && sendEmail(settings.email, env, notice, timeoutMs()),
    webhook: async () => {
      const url = forgeSettings.webhookUrl.read(env) ?? settings?.webhook?.url;
      return url && postWebhook(url, env, notice, timeoutMs());
    },
  };
  const warnings = await Promise.all(
    Object.entries(channels).map(([name, send]) =>
      send().then(
        () => [],
        (error) => [oneLine(redact(`The ${name} notice was not sent: ${rootMessage(error)}`), 500)],
      ),
    ),
  );
  return warnings.flat();
}
