import { useEffect, useRef, useState } from "preact/hooks";
import type { Following } from "../net/follower.ts";
import type { TabStorage } from "../net/storage.ts";
import type { Thread } from "../state/thread.ts";

const KEY = "thread";
/** A load that takes longer than this probably has no worker to answer it. */
const LATE_MS = 2000;
/** Unsent messages need the rest of the tab's storage. */
const MOST_CHARACTERS = 1_000_000;

/** The thread to show. Only a worker can read a conversation, so after a reload the tab's own copy may stand in. */
export function useKeptThread(storage: TabStorage, path: string, { thread, phase }: Following): Thread {
  const [kept, setKept] = useState(() => {
    const stored = storage.get<{ path: string; thread: Thread }>(KEY);
    return stored?.path === path ? stored.thread : undefined;
  });
  const [isLate, setLate] = useState(false);
  const latest = useRef(thread);
  latest.current = (phase === "loading" && kept) || thread;

  useEffect(() => {
    if (phase !== "loading") setKept(undefined);
  }, [phase]);
  useEffect(() => {
    const keep = (): void => storage.set(KEY, { path, thread: newestOf(latest.current) });
    const timer = setTimeout(() => setLate(true), LATE_MS);
    // The copy is stored only while the page is away, so none is left after a deletion or an expired sign-in.
    storage.set(KEY, undefined);
    addEventListener("pagehide", keep);
    return () => {
      clearTimeout(timer);
      removeEventListener("pagehide", keep);
    };
  }, []);
  return isLate ? latest.current : thread;
}

function newestOf(thread: Thread): Thread {
  let room = MOST_CHARACTERS;
  const tooOld = thread.turns.findLastIndex((turn) => {
    room -= JSON.stringify(turn).length;
    return room < 0;
  });
  return { ...thread, turns: thread.turns.slice(tooOld + 1) };
}
