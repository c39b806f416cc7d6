const queues = new Map<string, Promise<unknown>>();

/** Runs `work` after all earlier work with the same key in this process has ended, however it ended. */
export function inTurn<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
  const result = (queues.get(key) ?? Promise.resolve()).then(work, work);
  queues.set(key, result);
  return result.finally(() => queues.get(key) === result && queues.delete(key));
}
