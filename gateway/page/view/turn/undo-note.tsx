import type { ComponentChildren } from "preact";
import { NOT_UNDONE } from "../../../../core/journal/undo.ts";
import type { Undo } from "../../state/thread.ts";
import { Exact } from "../exact.tsx";
import { Icon } from "../icon.tsx";
import { previewOf } from "./call-card.tsx";

const REASONS: Partial<Record<string, string>> = NOT_UNDONE;

/** Says that a call was undone, or why it was not. */
export function UndoNote({ undo: { tool, input, reason } }: { undo: Undo }): ComponentChildren {
  const values = previewOf(input);
  return (
    <p class={reason ? "undo caution" : "undo note"}>
      <Icon name={reason ? "alert" : "undo"} />
      <span>
        {reason ? "Not undone: " : "Undone: "}
        <Exact text={values ? `${tool} (${values})` : tool} />
        {reason && REASONS[reason] && `, because ${REASONS[reason]}.`}
      </span>
    </p>
  );
}
