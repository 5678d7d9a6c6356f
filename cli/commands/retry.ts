import type { Conversation } from "../../client/index.ts";
import { ConversationError } from "../../core/base/errors.ts";
import { RUN_MESSAGE_ID } from "../../core/wire/conversation.ts";
import { withClient } from "../client.ts";
import { printAnswer } from "../output/print-answer.ts";
import { note } from "../output/terminal.ts";

const ONLY_DELIVERS =
  "The run has its answer. If onResult never took it, a worker tries that again now, and the workflow completes once it works.";

export async function retry(workflowId: string, given: string | undefined, options: { json?: boolean }): Promise<void> {
  await withClient(async (client) => {
    const chat = client.conversationOf(workflowId);
    const failed = given ?? (await lastFailedTurn(chat));
    const messageId = failed ?? RUN_MESSAGE_ID;
    const turn = await chat.turn(messageId).retry();
    if (failed === undefined) note(ONLY_DELIVERS, "yellow");
    process.once("SIGINT", () => {
      note("Stopped waiting, and the turn goes on. Run the same command to get its answer.", "yellow");
      process.exit(130);
    });
    await printAnswer(turn.answer(), { client, chat, messageId, json: options.json });
  });
}

/** Undefined for a run that has its answer. A scheduled one may have failed all the same. */
async function lastFailedTurn(chat: Conversation): Promise<string | undefined> {
  const events = await chat.transcript();
  const failures = events.flatMap((event) =>
    event.type === "turn_ended" && event.error && event.error.reason !== "cancelled" ? event.turn : [],
  );
  if (failures.length > 0 || events[0]?.turn === RUN_MESSAGE_ID) return failures.at(-1);
  throw new ConversationError("not_retryable", `No turn of ${chat.workflowId} has failed.`);
}
