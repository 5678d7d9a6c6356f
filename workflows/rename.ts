import { upsertMemo } from "@temporalio/workflow";
import { TITLE_LENGTH, TITLE_MEMO_KEY } from "../core/wire/conversation.ts";
import type { Rename } from "../core/wire/rewind.ts";
import { refusal, refusalText } from "./errors.ts";
import { isWrongActor } from "./inbox/unaccepted.ts";
import type { Conversation, ConversationView } from "./state.ts";

export function checkRename({ state }: ConversationView, rename: Rename): void {
  const { title, actorId, tenant } = rename ?? {};
  if (typeof title !== "string" || title.trim() === "" || title.length > TITLE_LENGTH) {
    throw refusal("invalid_input", `A rename is { title, actorId? }, with 1 to ${TITLE_LENGTH} characters.`);
  }
  if (isWrongActor(state, { messageId: "", actorId, tenant, own: true })) {
    throw refusal("wrong_actor", refusalText("wrong_actor"));
  }
}

export function acceptRename(_conversation: Conversation, { title }: Rename): void {
  upsertMemo({ [TITLE_MEMO_KEY]: title });
}
