import type { APICallError } from 'ai';
import { CallError, rootMessage, UserError } from '../../core/errors.ts';
import { LIMITS } from '../../core/limits.ts';
import { oneLine } from '../../core/text.ts';
import { errorCode } from '../../system/files.ts';
import { classifyFailure, resetTimeIn } from '../failures.ts';

type HttpError = APICallError & { statusCode: number };

const isHttpError = (error: unknown): error is HttpError => ((error as APICallError | null)?.statusCode ?? 0) >= 300;

const isTooLarge = (error: unknown): boolean =>
  error instanceof Error && (errorCode(error) === 'UND_ERR_RES_EXCEEDED_MAX_SIZE' || isTooLarge(error.cause));

/** The body of a reply that turned a request down as malformed, and so cost nothing. Otherwise empty. */
export function refusalOf(error: unknown): string {
  return isHttpError(error) && [400, 422].includes(error.statusCode) ? (error.responseBody ?? '') : '';
}

function resetTimeOf({ responseHeaders = {}, responseBody = '' }: HttpError): number | undefined {
  const { 'retry-after-ms': milliseconds, 'retry-after': after = '' } = responseHeaders;
  if (Number(milliseconds) > 0) return Date.now() + Number(milliseconds);
  if (/^[\d.]+$/.test(after)) return Date.now() + Number(after) * 1000;
  // Google and Anthropic have wordings of their own, which are put into ones that every provider's errors are read for.
  const body = responseBody
    .replace(/"retryDelay":\s*"/, ' after ')
    .replace(/(\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/, '$1T$2:00Z');
  return Date.parse(after) || resetTimeIn(body);
}

function httpFailure(error: HttpError): CallError {
  const { statusCode: status, responseBody = '' } = error;
  // Without `data` the SDK could not parse the body, and its message is only the status line.
  const said = error.data ? error.message : (/"message":\s*"((?:[^"\\]|\\.)+)/.exec(responseBody)?.[1] ?? responseBody);
  const message = `HTTP ${status}: ${oneLine(said || error.message, 1000)}`;
  // Google and xAI answer a bad key with 400.
  if (/API key not valid|(?:valid|incorrect) API key/i.test(refusalOf(error))) return new CallError('auth', message);
  return classifyFailure(message, { status, resetAt: resetTimeOf(error) });
}

/** Types whatever a request threw, or its stream reported. */
export function failureOf(error: unknown): CallError {
  if (error instanceof CallError) return error;
  if (isTooLarge(error)) return new CallError('fatal', `it sent more than ${LIMITS.outputBytes / 2 ** 20} MB`);
  if (error instanceof UserError) return new CallError('unavailable', error.message);
  if (isHttpError(error)) return httpFailure(error);
  // Such errors can quote the reply, whose words must not be taken for the vendor's.
  if (error instanceof Error) return new CallError('transient', `no reply came: ${oneLine(rootMessage(error))}`);
  const failure = classifyFailure(oneLine(JSON.stringify(error), 1000));
  // The vendor had accepted the request when it sent this, so another try may well work.
  return failure.kind === 'fatal' ? new CallError('transient', failure.message) : failure;
}
