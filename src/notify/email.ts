import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { UserError } from '../core/errors.ts';
import type { Env } from '../core/setting.ts';
import { tail } from '../core/text.ts';
import { sendSignal } from '../system/liveness.ts';
import { findProgram } from '../system/programs.ts';
import type { Notice } from './notify.ts';

const MAIL = 'mail -s "$E3D_PILOT_EMAIL_SUBJECT" "$E3D_PILOT_EMAIL_TO"';
const LAST_WORDS_MS = 200;

export async function sendEmail(
  { to, command }: { to: string; command?: string },
  env: Env,
  { subject, body, url }: Notice,
  timeoutMs: number,
): Promise<void> {
  if (/^-|\n/.test(to)) throw new UserError('notify.email.to is not an address. Correct it.');
  if (!command && !findProgram('mail', env))
    throw new UserError('mail is not on PATH. Install it, or set notify.email.command.');
  const sender = spawn('/bin/sh', ['-c', command ?? MAIL], {
    env: { ...env, E3D_PILOT_EMAIL_SUBJECT: subject, E3D_PILOT_EMAIL_TO: to },
    stdio: ['pipe', 'ignore', 'pipe'],
    detached: true,
  });
  let said = '';
  sender.stderr.on('data', (chunk) => {
    said = tail(said + chunk, 300);
  });
  const closed = new Promise((resolve) => sender.on('close', resolve));
  // Some `mail` programs run a line that starts with a tilde as a command, and a lone dot ends the message.
  const text = (url && !body.includes(url) ? `${url}\n\n${body}` : body).replace(/^(?=~|\.$)/gm, ' ');
  // A command need not read its input.
  sender.stdin.on('error', () => {}).end(`${text.trimEnd()}\n`);
  try {
    // Its exit, not the end of its output: `mail` often leaves a process behind to deliver.
    const [status] = await once(sender, 'exit', { signal: AbortSignal.timeout(timeoutMs) }).catch((error) => {
      if (!sender.pid) throw error;
      sendSignal(-sender.pid, 'SIGKILL');
      throw new UserError(`its command did not end in ${timeoutMs / 1000} s. Check notify.email.command.`);
    });
    if (status === 0) return;
    await Promise.race([closed, delay(LAST_WORDS_MS)]);
    throw new UserError(`its command failed (${said.trim() || `exit status ${status}`}). Check notify.email.command.`);
  } finally {
    sender.stderr.destroy();
  }
}
