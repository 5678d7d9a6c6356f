import type { ComponentChildren } from "preact";
import type { Outgoing } from "../net/outbox.ts";
import { nudge } from "../net/pause.ts";
import { Bubble, Working } from "./turn-view.tsx";

interface Props {
  message: Outgoing;
  /** Another turn is running. */
  isHeldUp: boolean;
  onEdit(): void;
  onDiscard(): void;
  onWithdraw(): void;
  /** Takes the focus from a button that is about to go. */
  onLeave(): void;
}

export function Unsent({ message: { text, state, problem }, isHeldUp, ...on }: Props): ComponentChildren {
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
  const isQueued = state === "accepted" && isHeldUp;
  return (
    <div class="turn">
      <div class={problem || isQueued ? "message unsent" : "message"}>
        <Bubble text={text} />
        <div class="delivery" role="status">
          {state === "sending" && <span class="late">Sending…</span>}
          {isQueued && <>Queued {action("Withdraw", on.onWithdraw)}</>}
          {state === "retrying" && (
            <>
              <span class="caution">{problem} This message is kept, and will be sent.</span>
              {action("Try now", nudge)}
              {action("Discard", on.onDiscard)}
            </>
          )}
          {state === "refused" && (
            <>
              <span class="problem">Not delivered. {problem}</span>
              {action("Edit", on.onEdit)}
              {action("Discard", on.onDiscard)}
            </>
          )}
        </div>
      </div>
      {state === "accepted" && !isHeldUp && <Working />}
    </div>
  );
}
