import pMap from "p-map";

/** `pMap`, but a failure is thrown only once the calls under way have ended, so the caller can close what they use. */
export function inParallel<T, R>(items: Iterable<T>, concurrency: number, map: (item: T) => Promise<R>): Promise<R[]> {
  const calls: Promise<R>[] = [];
  const start = (item: T, index: number): Promise<R> => {
    calls[index] = map(item);
    return calls[index];
  };
  return pMap(items, start, { concurrency }).finally(() => Promise.allSettled(calls));
}
