import { rootMessage, UserError } from '../../core/errors.ts';
import { type Code, deny } from '../../core/hosted/errors.ts';
import { type AnswerTo, CALLS, type CallName, type CallRules, refusalShape } from '../../core/hosted/protocol.ts';
import { hostedSettings } from '../../core/hosted/settings.ts';
import type { Env } from '../../core/setting.ts';
import { oneLine } from '../../core/text.ts';
import { missingKey, readKey } from '../../providers/keys.ts';

const ANSWER_BYTES = 64 * 1024;
const LARGE_ANSWER_BYTES = 1024 * 1024;
const LEAST_TOKEN_CHARS = 24;

export interface Failure {
  /** For the operator. It quotes no body, which could hold a question or a token. */
  reason: string;
  /** Present when the service itself said no. */
  refusal?: { code: string; status: number; message?: string; retryAfter?: number };
}

export type Reply<Name extends CallName> = { answer: AnswerTo<Name> } | Failure;

async function jsonOf(body: AsyncIterable<Uint8Array>, most: number): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > most) throw new Error(`its answer is over ${most} bytes`);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}

/** Throws the refusal that the customer gets for it. */
export function denyFor(name: CallName, { reason, refusal }: Failure): never {
  const code = (CALLS[name] as CallRules).refusals?.find((known) => known === refusal?.code);
  if (!code || !refusal) deny('service_unavailable', { alert: reason });
  deny(code satisfies Code, { message: refusal.message, retryAfter: refusal.retryAfter });
}

/** The operator's billing service. */
export class Billing {
  /** The variables that say where it is and let us in. */
  readonly variables: Env;

  constructor(private readonly env: Env) {
    const { url, token, tokenFile } = hostedSettings;
    this.variables = Object.fromEntries([url, token, tokenFile].map(({ name }) => [name, env[name]]));
  }

  get token(): string {
    const { name } = hostedSettings.token;
    const token = readKey(name, this.env);
    if (!token) throw new UserError(`The billing service cannot be called: ${missingKey(name, this.env)}.`);
    if (token.length < LEAST_TOKEN_CHARS || !/^[!-~]+$/.test(token))
      throw new UserError(
        `${name} needs ${LEAST_TOKEN_CHARS} characters or more, and no space. Make one with: openssl rand -hex 32`,
      );
    return token;
  }

  /** One request, which is never repeated here. It does not throw. */
  async send<Name extends CallName>(name: Name, body?: object, version = 1): Promise<Reply<Name>> {
    const rules: CallRules = CALLS[name];
    const seconds = (rules.ends ? hostedSettings.settleTimeout : hostedSettings.timeout).read(this.env);
    // `fetch` would take several times the CPU, and a debate makes up to seven of these.
    const { dispatcherFor } = await import('../../system/proxied-fetch.ts');
    const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
    try {
      const { origin, pathname } = new URL(hostedSettings.url.read(this.env) as string);
      const response = await dispatcherFor(this.env).request({
        origin,
        path: `${pathname.replace(/\/+$/, '')}/${name}`,
        method: body ? 'POST' : 'GET',
        body: body && JSON.stringify(body),
        headers: {
          authorization: `Bearer ${this.token}`,
          'content-type': 'application/json',
          'user-agent': 'e3d-pilot',
          'x-e3d-auth-version': '1',
          ...(rules.version && { [`x-e3d-${rules.version}-version`]: String(version) }),
        },
        signal,
      });
      const status = response.statusCode;
      const json = await jsonOf(response.body, rules.large ? LARGE_ANSWER_BYTES : ANSWER_BYTES);
      const refused = refusalShape.safeParse(json).data;
      if (refused) {
        const { code, message, retry_after_seconds: wait } = refused;
        const refusal = {
          code,
          status,
          message: message ? oneLine(message) : undefined,
          retryAfter: wait ?? undefined,
        };
        return { reason: `${name}: ${code} (HTTP ${status})`, refusal };
      }
      if (status !== 200) return { reason: `${name}: HTTP ${status}` };
      const { data, error } = rules.answer.safeParse(json);
      if (!error) return { answer: data as AnswerTo<Name> };
      return { reason: `${name}: a malformed answer (${String(error.issues[0]?.path[0] ?? 'body')})` };
    } catch (error) {
      return { reason: `${name}: ${signal.aborted ? `no answer in ${seconds} s` : oneLine(rootMessage(error))}` };
    }
  }

  /** The same for a call without which the customer's request cannot go on. Throws `Denied`. */
  async ask<Name extends CallName>(name: Name, body: object, version?: number): Promise<AnswerTo<Name>> {
    const reply = await this.send(name, body, version);
    return 'answer' in reply ? reply.answer : denyFor(name, reply);
  }
}
