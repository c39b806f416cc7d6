import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import { withoutFiringTime } from '../core/operations/schedule.ts';
import { UNSIGNED } from '../core/unsigned.ts';
import type { Signer } from '../system/signer.ts';

const SIGNATURE = 'e3d-signature';
const JSON_ENCODING = 'json/plain';
const bytes = (text: string): Uint8Array => new TextEncoder().encode(text);
// An empty payload, such as a heartbeat's, comes back from the wire with a plain array for its bytes.
const text = (data: Uint8Array | null | undefined): string => Buffer.from(data ?? []).toString();
const jsonPayload = (value: object): Payload => ({
  metadata: { encoding: bytes(JSON_ENCODING) },
  data: bytes(JSON.stringify(value)),
});

/** A signature is good only where it was made: in that workflow, and for that activity. A schedule's firings count as one. */
interface Place {
  workflow?: string;
  activity?: string;
}

function placeOf(context?: SerializationContext): Place {
  return {
    workflow:
      context && 'workflowId' in context && context.workflowId ? withoutFiringTime(context.workflowId) : undefined,
    activity: context?.type === 'activity' ? context.activityId : undefined,
  };
}

/** An object carries its signature as one more field, so Temporal's UI and CLI can show it, and send it as a signal. */
export function signObject<Value extends object>(
  signer: Signer,
  place: Place,
  value: Value,
): Value & { signature: string } {
  return { ...value, signature: signer.sign('payload', { ...place, value }) };
}

function objectIn({ metadata, data }: Payload): Record<string, unknown> | undefined {
  const json = text(data).trimStart();
  try {
    return text(metadata?.encoding) === JSON_ENCODING && json.startsWith('{') ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

/** Any other value, such as a label, carries its signature in the payload's metadata. */
const opaque = ({ metadata, data }: Payload, place: Place): object => ({
  ...place,
  encoding: text(metadata?.encoding),
  data: text(data),
});

/** What fails the check is replaced, not thrown: a throw here would fail the workflow's task for ever. */
export function signingCodec(signer: Signer): PayloadCodec {
  function encode(payload: Payload, place: Place): Payload {
    const value = objectIn(payload);
    if (value && !('signature' in value)) return jsonPayload(signObject(signer, place, value));
    return {
      ...payload,
      metadata: { ...payload.metadata, [SIGNATURE]: bytes(signer.sign('payload', opaque(payload, place))) },
    };
  }

  function decode(payload: Payload, place: Place): Payload {
    const attached = payload.metadata?.[SIGNATURE];
    if (attached)
      return signer.verify('payload', opaque(payload, place), text(attached)) ? payload : jsonPayload(UNSIGNED);
    try {
      const { signature, ...value } = objectIn(payload) ?? {};
      return jsonPayload(signer.verify('payload', { ...place, value }, signature) ? value : UNSIGNED);
    } catch {
      // JSON can be nested too deeply to be written out again.
      return jsonPayload(UNSIGNED);
    }
  }

  return {
    encode: async (payloads, context) => payloads.map((payload) => encode(payload, placeOf(context))),
    decode: async (payloads, context) => payloads.map((payload) => decode(payload, placeOf(context))),
  };
}
