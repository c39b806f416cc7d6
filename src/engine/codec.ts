import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import type { Decision } from '../core/ideas/decision.ts';
import { UNSIGNED } from '../core/unsigned.ts';
import { sha256 } from '../system/digest.ts';
import type { Signer } from '../system/signer.ts';

const SIGNATURE = 'e3d-signature';
const bytes = (text: string): Uint8Array => new TextEncoder().encode(text);
const text = (data: Uint8Array | null | undefined): string => new TextDecoder().decode(data ?? undefined);

const workflowOf = (context?: SerializationContext): string =>
  (context && 'workflowId' in context && context.workflowId) || '';

/** A payload is good only where it was made: in that workflow, and for that activity. */
function signedPart({ metadata, data }: Payload, context?: SerializationContext): object {
  const activity = context?.type === 'activity' ? context.activityId : undefined;
  return { workflow: workflowOf(context), activity, encoding: text(metadata?.encoding), sha256: sha256(data ?? '') };
}

/** A decision carries its signature in its body, because the Temporal UI and CLI can send nothing but JSON. */
export function signDecision(signer: Signer, workflow: string, decision: Decision): Decision & { signature: string } {
  return { ...decision, signature: signer.sign('signal', { workflow, decision }) };
}

function isSignedDecision(signer: Signer, payload: Payload, context?: SerializationContext): boolean {
  try {
    const { signature, ...decision } = JSON.parse(text(payload.data));
    return (
      text(payload.metadata?.encoding) === 'json/plain' &&
      signer.verify('signal', { workflow: workflowOf(context), decision }, signature)
    );
  } catch {
    return false;
  }
}

/**
 * Signs each payload in its metadata and leaves the JSON readable. What fails the check is replaced, not thrown:
 * a throw here would fail the workflow's task for ever.
 */
export function signingCodec(signer: Signer): PayloadCodec {
  const refused: Payload = { metadata: { encoding: bytes('json/plain') }, data: bytes(JSON.stringify(UNSIGNED)) };
  return {
    encode: async (payloads, context) =>
      payloads.map((payload) => {
        const signature = bytes(signer.sign('payload', signedPart(payload, context)));
        return { ...payload, metadata: { ...payload.metadata, [SIGNATURE]: signature } };
      }),
    decode: async (payloads, context) =>
      payloads.map((payload) => {
        const signed = signer.verify('payload', signedPart(payload, context), text(payload.metadata?.[SIGNATURE]));
        return signed || isSignedDecision(signer, payload, context) ? payload : refused;
      }),
  };
}
