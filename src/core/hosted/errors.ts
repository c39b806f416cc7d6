import { UserError } from '../errors.ts';

const NEW_QUOTE = 'Get a new quote with e3d_quote, or leave quote_id out.';
const LATER = 'Try again later.';
const NEW_KEY = 'To run it again, use a new idempotency_key.';

/** Each code with its usual message and its remedy, and for one that may pass, the seconds to wait. */
const CATALOGUE = {
  invalid_request: ['The request is not valid.', 'Correct the arguments.'],
  not_found: ['You have no debate with this id.', 'Use the id that starting it returned.'],
  insufficient_credits: ['The account has too few credits.', 'Add credits, or ask for a smaller debate.'],
  suspended: ['The account is suspended.', "Contact the service's operator."],
  unknown_principal: ['The account is not known to billing.', "Contact the service's operator."],
  limit_reached: ['The account has reached a limit.', 'Raise the limit, or wait until it resets.'],
  key_cap_daily: ['This key has reached its daily cap.', "Raise the key's cap, or wait until it resets."],
  key_cap_per_run: ["The quote is over this key's cap for a debate.", 'Raise the cap, or ask for a smaller debate.'],
  conflict: ['Billing holds other terms for this request.', NEW_QUOTE],
  unknown_model_rate: ['Billing has no price for one of the models.', 'Choose other providers.'],
  quote_exceeds_limit: ['The debate would cost more than any one may.', 'Ask for fewer rounds, words or providers.'],
  quote_not_found: ['The account has no such quote.', NEW_QUOTE],
  quote_expired: ['The quote has expired.', NEW_QUOTE],
  quote_used: ['The quote has been used.', NEW_QUOTE],
  quote_mismatch: ['The quote is for another request or price.', NEW_QUOTE],
  idempotency_conflict: ['This key was used for another request.', 'Use a new idempotency_key for each request.'],
  in_progress: ['The call with this key is still running.', 'Repeat it unchanged after the wait.', 5],
  rate_limited: ['The account has too many debates under way or kept.', LATER, 10],
  busy: ['Every debate slot is busy.', LATER, 10],
  budget_exhausted: ["The server's daily cap leaves no room for this debate.", 'Try again after 00:00 UTC.'],
  service_unavailable: ['Billing or the server is unavailable.', LATER, 5],
  panel_unavailable: ['Too few vendors of the panel are available.', 'Try again later, or choose other vendors.', 60],
  panel_config_mismatch: ['Billing and this server disagree about a vendor.', "Contact the service's operator."],
  required_provider_unavailable: ['A provider that every debate needs is unavailable.', LATER, 60],
  debate_failed: ['The debate reached no verdict.', NEW_KEY],
  debate_timeout: ['The debate ran out of time.', `Ask for fewer rounds. ${NEW_KEY}`],
} satisfies Record<string, [string, string, number?]>;

export type Code = keyof typeof CATALOGUE;

export interface Denial {
  code: Code;
  message?: string;
  retryAfter?: number;
  /** What went wrong, for the operator's log alone. It holds nothing of the request. */
  alert?: string;
}

/** A customer's request that is turned down, or whose debate failed. */
export class Denied extends UserError {
  constructor(readonly denial: Denial) {
    super(`${denial.code}: ${denial.message ?? CATALOGUE[denial.code][0]} ${CATALOGUE[denial.code][1]}`);
  }
}

export function deny(code: Code, more: Omit<Denial, 'code'> = {}): never {
  throw new Denied({ code, ...more });
}

export function errorObject({ code, message, retryAfter }: Denial) {
  const [usual, remediation, wait] = CATALOGUE[code] as [string, string, number?];
  return {
    code,
    message: message ?? usual,
    retryable: wait !== undefined,
    retry_after_seconds: retryAfter ?? wait,
    remediation,
  };
}
