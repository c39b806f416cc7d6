import { ApplicationFailure, type WorkflowInterceptors } from '@temporalio/workflow';
import { isUnsigned, UNSIGNED_MESSAGE } from '../src/core/unsigned.ts';

export function signed<Value>(value: Value): Value {
  if (isUnsigned(value)) throw ApplicationFailure.nonRetryable(UNSIGNED_MESSAGE, 'unsigned');
  return value;
}

/** No workflow starts on, or acts on, anything that was put in through the engine's port without our key. */
export const interceptors = (): WorkflowInterceptors => ({
  inbound: [{ execute: async (input, next) => next({ ...input, args: [signed(input.args[0])] }) }],
  outbound: [
    {
      scheduleActivity: async (input, next) => signed(await next(input)),
      scheduleLocalActivity: async (input, next) => signed(await next(input)),
    },
  ],
});
