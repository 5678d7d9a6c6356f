import { useEffect, useState } from "preact/hooks";
import { type Api, apiErrorOf } from "../net/api.ts";
import { backoffMs, pause } from "../net/pause.ts";

export interface Polled<T> {
  value?: T | undefined;
  problem?: string;
}

/** Reads a path now, every so often while the tab is in view, and whenever `version` changes. */
export function usePolled<T>(
  api: Api,
  path: string | undefined,
  { everyMs, version }: { everyMs: number; version: unknown },
): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  useEffect(() => {
    const lifetime = new AbortController();
    const { signal } = lifetime;
    void (async () => {
      for (let failures = 0; path && !signal.aborted; ) {
        let ms = everyMs;
        try {
          setPolled({ value: await api.get<T>(path, signal) });
          failures = 0;
        } catch (thrown) {
          const error = apiErrorOf(thrown);
          if (!signal.aborted) setPolled(({ value }) => ({ value, problem: error.message }));
          ms = backoffMs(failures++, error);
        }
        await pause(ms, signal);
        while (document.hidden && !signal.aborted) await pause(Infinity, signal);
      }
    })();
    return () => lifetime.abort();
  }, [api, path, everyMs, version]);
  return polled;
}
