import { useRef, useState } from "preact/hooks";
import { apiErrorOf } from "../net/api.ts";

export interface Action {
  /** Does nothing while earlier work is under way, or once that has succeeded. */
  run(work: () => Promise<unknown>): void;
  isAsked: boolean;
  /** Why the last try failed. */
  problem: string | undefined;
}

/** The state of a button that does its job once, and may be pressed again only after a failure. */
export function useAction(): Action {
  const isAsked = useRef(false);
  const [state, setState] = useState<Omit<Action, "run">>({ isAsked: false, problem: undefined });
  const set = (next: typeof state): void => {
    isAsked.current = next.isAsked;
    setState(next);
  };
  return {
    ...state,
    run(work) {
      if (isAsked.current) return;
      set({ isAsked: true, problem: undefined });
      work().catch((error: unknown) => set({ isAsked: false, problem: apiErrorOf(error).message }));
    },
  };
}
