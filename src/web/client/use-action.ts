import { useState } from 'preact/hooks';
import { post } from './api.ts';
import { announce } from './parts/toasts.tsx';

export interface Action {
  /** The path of the request that is under way. */
  busy?: string;
  error?: string;
  fail(error: string): void;
  /** One at a time. `then` runs only if the server took it, and may return what to tell the person. */
  send<Result>(path: string, body: object, then?: (result: Result) => unknown): Promise<void>;
}

export function useAction(onRefused?: () => void): Action {
  const [state, setState] = useState<Pick<Action, 'busy' | 'error'>>({});
  return {
    ...state,
    fail: (error) => setState({ error }),
    async send<Result>(path: string, body: object, then?: (result: Result) => unknown) {
      if (state.busy) return;
      setState({ busy: path });
      try {
        const { result, notices } = await post<Result>(path, body);
        const done = await then?.(result);
        announce([...(typeof done === 'string' ? [done] : []), ...notices]);
        setState({});
      } catch (error) {
        setState({ error: (error as Error).message });
        onRefused?.();
      }
    },
  };
}
