import type { CallerContext, ContextFor } from '../app/caller.ts';
import { Host } from '../app/hosted-service.ts';
import { allowedSeats, customerLimits, familyOfSeat } from '../app/hosted-terms.ts';
import { checkPanelSettings, requiredSeats } from '../app/panel.ts';
import { UserError } from '../core/errors.ts';
import { hostedSettings, isPerToken, servesAgents } from '../core/hosted/settings.ts';
import { mcpSettings } from '../core/mcp/settings.ts';
import type { Env } from '../core/setting.ts';
import { isLoopback } from '../mcp/http-guards.ts';
import { PRINCIPALS } from '../mcp/tokens.ts';

const LEAST_RUN_TOKEN_CHARS = 32;

function refuse(message: string): never {
  throw new UserError(message);
}

function checkPanels(context: CallerContext): void {
  const { allowedProviders, requiredProviders } = mcpSettings;
  const allowed = allowedSeats(context);
  checkPanelSettings(context);
  if (hostedSettings.panel.read(context.env) && allowed.length === 0)
    refuse(
      `${hostedSettings.panel.name} lets accounts choose vendors. List those on offer in ${allowedProviders.name}.`,
    );
  const unknown = allowed.find((seat) => !familyOfSeat(context, seat));
  if (unknown)
    refuse(
      `${allowedProviders.name} names "${unknown}", whose vendor family is not known. Name its model too, or give its endpoint a "family".`,
    );
  if (requiredSeats(context).length > customerLimits(context.env).providers)
    refuse(
      `${requiredProviders.name} names more seats than ${hostedSettings.customerLimits.name} allows. Change one of them.`,
    );
}

function checkListener(host: Host): void {
  const { runPort, runToken, token } = hostedSettings;
  const secret = runToken.read(host.env);
  if ((runPort.read(host.env) === undefined) !== (secret === undefined))
    refuse(`The run listener needs both ${runPort.name} and ${runToken.name}. Set the other, or neither.`);
  if (
    secret !== undefined &&
    (secret.length < LEAST_RUN_TOKEN_CHARS || /\s/.test(secret) || secret === host.billing.token)
  )
    refuse(
      `${runToken.name} needs ${LEAST_RUN_TOKEN_CHARS} characters or more, and must differ from ${token.name}. Make one with: openssl rand -hex 32`,
    );
}

export const operatorContext = (contextFor: ContextFor): CallerContext =>
  contextFor({ principal: PRINCIPALS.anonymous, remote: true });

/** Undefined when no billing service is set. Throws if the settings are wrong, or contradict each other. */
export function openHost(contextFor: ContextFor, env: Env): Host | undefined {
  const { url, agent, pricing, panel, runPort, runToken } = hostedSettings;
  for (const { read } of Object.values(hostedSettings)) read(env);
  if (servesAgents(env) && !isPerToken(env))
    refuse(`${agent.name} needs ${pricing.name}=per_token. Set that, or unset this.`);
  const address = url.read(env);
  if (!address) {
    const needy = [pricing, panel, runPort, runToken].find(
      ({ read }) => ![undefined, false].includes(read(env) as never),
    );
    return needy && refuse(`${needy.name} needs a billing service. Set ${url.name}, or unset this.`);
  }
  const { protocol, hostname, username, password, search, hash } = new URL(address);
  if (protocol !== 'https:' && !isLoopback(hostname))
    refuse(`${url.name} would send customers' keys in the clear. Use https, or a loopback address.`);
  if (username || password || search || hash)
    refuse(`${url.name} may have no login, query or fragment. Take that out.`);
  if (mcpSettings.authTokens.read(env))
    refuse(`With ${url.name}, the billing service says who may come in. Unset ${mcpSettings.authTokens.name}.`);
  const host = new Host(env, contextFor);
  // Reading the token checks it.
  void host.billing.token;
  checkListener(host);
  checkPanels(operatorContext(contextFor));
  return host;
}
