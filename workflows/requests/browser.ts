// Every open page of a user sees the same requests, so a `once` call is given to only one of them.
import { COUNTS } from "../../core/base/sizes.ts";
import type { Updates } from "../../core/wire/conversation.ts";
import { refusal } from "../errors.ts";
import type { Conversation, ConversationView } from "../state.ts";
import { openRequests } from "../step/open-step.ts";

/** Calls that wait together go to one page, because a page sends its results only once it has them all. */
export function checkTake(conversation: ConversationView, take: Updates["take"]): void {
  const { requestId, page } = take ?? {};
  if (typeof requestId !== "string" || typeof page !== "string" || page.length > COUNTS.idLength)
    throw refusal("invalid_input", "The update take is { requestId, page }.");
  if (!openRequests(conversation).some(({ id, kind }) => id === requestId && kind === "browser"))
    throw refusal("not_found", `No call waits for a browser as ${requestId}.`);
  if (stillTaken(conversation).length > 0 && conversation.state.turn?.taken?.page !== page)
    throw refusal("conflict", "Another page has taken the calls that wait for a browser.");
}

export function acceptTake(conversation: Conversation, { requestId, page }: Updates["take"]): void {
  const { turn } = conversation.state;
  if (turn) turn.taken = { page, requestIds: [...new Set([...stillTaken(conversation), requestId])] };
}

function stillTaken(conversation: ConversationView): string[] {
  const taken = conversation.state.turn?.taken?.requestIds ?? [];
  return openRequests(conversation).flatMap(({ id }) => (taken.includes(id) ? [id] : []));
}
