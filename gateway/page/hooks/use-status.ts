import { useEffect, useState } from "preact/hooks";
import type { Status } from "../../http/schemas.ts";
import type { Api } from "../net/api.ts";
import { pause } from "../net/pause.ts";

interface Watch {
  exists: boolean;
  /** The agent has work to do, so a silence may mean that no worker runs. */
  isBusy: boolean;
  /** Changes with every event. */
  news: unknown;
}

const QUIET_MS = 2000;

/** Reads a conversation's status once, and again for as long as its agent is busy and says nothing. */
export function useStatus(
  api: Api,
  path: string,
  { exists, isBusy, news }: Watch,
): Partial<Status> & { setTitle(title: string): void } {
  const [status, setStatus] = useState<Status>();
  const [renamed, setTitle] = useState<string>();
  const [stalledAt, setStalledAt] = useState<unknown>();
  const isKnown = status !== undefined;
  useEffect(() => {
    const lifetime = new AbortController();
    const { signal } = lifetime;
    void (async () => {
      if (isKnown) await pause(QUIET_MS, signal);
      while (exists && (isBusy || !isKnown) && !signal.aborted) {
        // The stream reports a lost connection, so a failure here needs no notice of its own.
        const read = await api.get<Status>(`${path}/status`, signal).catch(() => undefined);
        if (read) setStatus(read);
        if (read) setStalledAt(read.stalled ? news : undefined);
        await pause(QUIET_MS, signal);
        while (document.hidden && !signal.aborted) await pause(Infinity, signal);
      }
    })();
    return () => lifetime.abort();
  }, [api, path, exists, isBusy, isKnown, isKnown && news]);
  return { open: status?.open, title: renamed ?? status?.title, stalled: isBusy && stalledAt === news, setTitle };
}
