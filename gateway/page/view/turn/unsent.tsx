import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Outgoing } from "../../net/outbox.ts";
import { retryNow } from "../../net/pause.ts";
import { LocalFiles } from "../files/local-files.tsx";
import { Bubble, Working } from "./turn-view.tsx";

/** Withdraw is offered only after this long, since a turn usually starts sooner and the button would flicker. */
const LATE_MS = 1000;

interface Props {
  message: Outgoing;
  /** Another turn is running. */
  isBehindTurn: boolean;
  onEdit(): void;
  onWithdraw(): void;
  /** Takes the focus from a button that is about to go. */
  onLeave(): void;
}

export function Unsent({
  message: { text, files = [], state, problem },
  isBehindTurn,
  ...on
}: Props): ComponentChildren {
  const action = (label: string, act: () => void): ComponentChildren => (
    <button
      type="button"
      class="text-button"
      onClick={() => {
        act();
        on.onLeave();
      }}
    >
      {label}
    </button>
  );
  const isQueued = state === "accepted" && isBehindTurn;
  const isWaiting = useIsLate() && state === "accepted" && !isBehindTurn;
  return (
    <div class="turn">
      <div class={problem || isQueued ? "message unsent" : "message"}>
        <Bubble text={text} />
        <LocalFiles files={files} />
        <div class="delivery" role="status">
          {state === "sending" && <span class="late">Sending…</span>}
          {isQueued && <>Queued {action("Withdraw", on.onWithdraw)}</>}
          {isWaiting && <>Waiting to start {action("Withdraw", on.onWithdraw)}</>}
          {state === "retrying" && (
            <>
              <span class="caution">{problem} This message is kept, and will be sent.</span>
              {action("Try now", retryNow)}
              {action("Discard", on.onWithdraw)}
            </>
          )}
          {state === "withdrawing" && (
            <span class="caution">
              Withdrawing… {problem && `${problem} Keep this tab open, or the message may still run.`}
            </span>
          )}
          {state === "refused" && (
            <>
              <span class="problem">Not delivered. {problem}</span>
              {action("Edit", on.onEdit)}
              {action("Discard", on.onWithdraw)}
            </>
          )}
        </div>
      </div>
      {state === "accepted" && !isBehindTurn && <Working />}
    </div>
  );
}

function useIsLate(): boolean {
  const [isLate, setLate] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setLate(true), LATE_MS);
    return () => clearTimeout(timer);
  }, []);
  return isLate;
}
