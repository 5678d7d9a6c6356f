// The approvals and browser calls that open while a message is queued. `useChat` sends answers by itself only from its
// last message, which is the queued message's reply, so that reply shows a copy of each of them.
import { clientIdOf } from "../../core/rewind/client-id.ts";
import { shownCallIdOf } from "../../core/views/shown-call.ts";
import type { UiToolPart } from "../../core/views/ui-messages.ts";
import type { Journal } from "./journal.ts";
import type { Writer } from "./writer.ts";

/** A copy has ids of its own, because the client puts an answer in the first part that has the id. */
const SUFFIX = ":ahead";

export function isCopy(id: string | undefined): boolean {
  return id?.endsWith(SUFFIX) === true;
}

/** The journal's id for a call or an approval that a page shows, as a copy or not. */
export function originalIdOf(id: string | undefined): string | undefined {
  return isCopy(id) ? id?.slice(0, -SUFFIX.length) : id;
}

/** Whether the message waits for the running turn to end. An edit does not, since it cancels that turn. */
export async function isQueued({ chat }: Journal, messageId: string): Promise<boolean> {
  return clientIdOf(messageId) === messageId && (await chat.queued()).some((each) => each.messageId === messageId);
}

/** The copies that the client has, as they are now, and with `addOpen` a copy of each call that waits for the page. */
export function copiesFor({ exchanges, thread }: Journal, writer: Writer, { addOpen = false } = {}): UiToolPart[] {
  const shown = writer.callIds.filter(isCopy).map(originalIdOf);
  const ids = new Set([...shown, ...(addOpen ? thread.forPage.map(shownCallIdOf) : [])]);
  if (ids.size === 0) return [];
  return exchanges
    .flatMap(({ reply }) => reply)
    .flatMap((part) => ("toolCallId" in part && ids.has(part.toolCallId) ? [copyOf(part)] : []));
}

function copyOf(part: UiToolPart): UiToolPart {
  const copy = { ...structuredClone(part), toolCallId: part.toolCallId + SUFFIX };
  if ("approval" in copy) copy.approval.id += SUFFIX;
  return copy;
}
