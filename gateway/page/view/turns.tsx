import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Turn, waitingIn } from "../state/thread.ts";
import type { Decide } from "./request-form.tsx";
import type { Retry } from "./turn-footer.tsx";
import { TurnView } from "./turn-view.tsx";

interface Props {
  turns: readonly Turn[];
  scroller: RefObject<HTMLElement | null>;
  decide: Decide | undefined;
  /** The one turn that `retry` is offered for. */
  retryable: Turn | undefined;
  retry: Retry;
  temporalUrl: string | undefined;
}

const TURNS_AT_ONCE = 20;

/** Shows the newest turns, and any older turn with an open request. A button shows the others. */
export function Turns({ turns, scroller, retryable, retry, ...shared }: Props): ComponentChildren {
  const [first, setFirst] = useState(Math.max(0, turns.length - TURNS_AT_ONCE));
  const fromEnd = useRef<number>(undefined);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (element && fromEnd.current !== undefined) element.scrollTop = element.scrollHeight - fromEnd.current;
  }, [first]);
  const showEarlier = (): void => {
    const element = scroller.current;
    if (element) fromEnd.current = element.scrollHeight - element.scrollTop;
    element?.focus({ preventScroll: true });
    setFirst(Math.max(0, first - TURNS_AT_ONCE));
  };
  return (
    <>
      {first > 0 && (
        <button type="button" class="button" onClick={showEarlier}>
          Show earlier messages
        </button>
      )}
      {turns.map(
        (turn, index) =>
          (index >= first || waitingIn(turn) > 0) && (
            <TurnView key={index} turn={turn} retry={turn === retryable ? retry : undefined} {...shared} />
          ),
      )}
    </>
  );
}
