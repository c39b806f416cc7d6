import { useEffect, useRef, useState } from 'preact/hooks';
import type { Noticed } from '../site.ts';
import { fetchText, parse } from './api.ts';

export interface Data<Value> {
  value?: Value;
  notices?: string[];
  error?: string;
  /** The server has something else by now. */
  outdated?: boolean;
  reload(): Promise<void>;
  /** Finds out now whether it is outdated. */
  check?(): Promise<void>;
}

interface Options<Value> {
  /**
   * What to do when the server's answer changes. A page with decisions on it must `tell`: were it to `follow`, a button
   * would come to stand for something that nobody has read.
   */
  onChange?(shown: Value): 'follow' | 'tell';
  /** Show the last answer until that for a new path arrives. */
  keep?: boolean;
}

const EVERY_MS = { follow: 1000, tell: 4000 };

export function useData<Value>(path: string | undefined, { onChange, keep }: Options<Value> = {}): Data<Value> {
  const [state, setState] = useState<Omit<Data<Value>, 'reload'> & { path?: string; text?: string }>({});
  const latest = useRef(0);

  async function load(mode?: 'follow' | 'tell'): Promise<void> {
    // A look in the background never takes the place of what was asked for.
    const turn = mode ? latest.current : ++latest.current;
    if (!path) return;
    try {
      const text = await fetchText(path);
      if (turn !== latest.current) return;
      if (mode === 'tell') return setState((shown) => ({ ...shown, error: undefined, outdated: text !== shown.text }));
      const { result, notices } = parse<Noticed<Value>>(text);
      setState({ path, text, value: result, notices });
    } catch (error) {
      if (turn === latest.current) setState((shown) => ({ ...(mode && shown), path, error: (error as Error).message }));
    }
  }
  useEffect(() => void load(), [path]);

  const current = state.path === path;
  const mode = current && state.value !== undefined ? onChange?.(state.value) : undefined;
  useEffect(() => {
    if (!mode) return;
    const look = (): void => void (document.hidden || load(mode));
    const timer = setTimeout(look, EVERY_MS[mode]);
    document.addEventListener('visibilitychange', look);
    return () => {
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', look);
    };
  }, [state, mode]);
  return { ...((current || keep) && state), reload: () => load(), check: () => load(mode) };
}
