const pending = new Set<Promise<unknown>>();

/** Marks paid work that lives in this process, and so would be lost if the worker left before it ended. */
export function holdOpen<Result>(work: Promise<Result>): Promise<Result> {
  pending.add(work);
  return work.finally(() => pending.delete(work));
}

export const isHeldOpen = (): boolean => pending.size > 0;
