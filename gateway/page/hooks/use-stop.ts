import { useRef, useState } from "preact/hooks";
import { type Api, apiErrorOf } from "../net/api.ts";

export interface Stop {
  /** Set while a turn runs. */
  stop: (() => void) | undefined;
  /** Why the running turn could not be stopped. */
  problem: string | undefined;
  /** The user has begun something new, so their next Stop is meant for that. */
  rearm(): void;
}

/** A press is still meant for the turn before: this long after a Stop, and this long after that turn was last shown. */
const MEANT_MS = { afterStop: 1000, afterTurn: 500 };

/** One Stop button serves each turn in turn, so a press that was meant for one must not hit the next in the queue. */
export function useStop(api: Api, path: string, turn: string | undefined): Stop {
  const [failed, setFailed] = useState<{ turn: string; text: string }>();
  const guard = useRef({ shown: turn, meant: turn, until: 0 }).current;
  const hold = (meant: string, ms: number): void => {
    Object.assign(guard, { meant, until: Math.max(guard.until, performance.now() + ms) });
  };
  if (guard.shown !== undefined && guard.shown !== turn) hold(guard.shown, MEANT_MS.afterTurn);
  guard.shown = turn;

  const stop = (messageId: string): void => {
    if (messageId !== guard.meant && performance.now() < guard.until) return;
    hold(messageId, MEANT_MS.afterStop);
    setFailed(undefined);
    // The turn is named, so that a Stop which arrives late cannot hit the next one either.
    api.post(`${path}/cancel`, { messageId }).catch((error: unknown) => {
      setFailed({ turn: messageId, text: `It could not be stopped. ${apiErrorOf(error).message}` });
    });
  };
  return {
    stop: turn === undefined ? undefined : () => stop(turn),
    problem: failed?.turn === turn ? failed?.text : undefined,
    rearm() {
      guard.until = 0;
    },
  };
}
