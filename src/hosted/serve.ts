import type { IncomingMessage } from 'node:http';
import type { ContextFor } from '../app/caller.ts';
import { type Host, principalOf } from '../app/hosted-service.ts';
import { checkSeats } from '../app/hosted-terms.ts';
import { say } from '../cli/output.ts';
import { Denied } from '../core/hosted/errors.ts';
import { hostedSettings } from '../core/hosted/settings.ts';
import type { Env } from '../core/setting.ts';
import type { Hosting } from '../mcp/http.ts';
import { Refusal, unauthorized } from '../mcp/http-guards.ts';
import { tokenIn } from '../mcp/tokens.ts';
import { logAlert } from './alerts.ts';
import { serveRuns } from './listener.ts';
import { openHost, operatorContext } from './setup.ts';
import { toolsFor } from './tools.ts';

/** It fails closed: a caller whom the service does not vouch for gets nothing. */
async function admit(host: Host, { headers }: IncomingMessage): ReturnType<Hosting['admit']> {
  const customer = await host.identify(tokenIn(headers.authorization)).catch((error) => {
    if (!(error instanceof Denied)) throw error;
    logAlert(error.denial);
    throw new Refusal(503, 'service_unavailable: keys cannot be checked just now. Try again.', { 'retry-after': '5' });
  });
  if (!customer) throw unauthorized();
  const context = host.contextOf(customer);
  const terms = {
    tools: toolsFor(host.env, customer),
    secrets: [...host.secrets, ...customer.secrets],
    contextFor: (_: unknown, say = context.say) => ({ ...context, say }),
  };
  return { principal: principalOf(customer.account), terms };
}

/** Starts what hosting adds to the HTTP server. Undefined when no billing service is set. */
export async function startHosting(contextFor: ContextFor, env: Env): Promise<Hosting | undefined> {
  const host = openHost(contextFor, env);
  if (!host) return undefined;
  await host.keepWatch(operatorContext(contextFor));
  const port = hostedSettings.runPort.read(env);
  if (port !== undefined) say(`e3d-mcp takes web runs at ${await serveRuns(host, port)}`);
  return {
    admit: (request) => admit(host, request),
    async checkReady() {
      host.checkReady();
      await checkSeats(operatorContext(contextFor));
    },
  };
}
