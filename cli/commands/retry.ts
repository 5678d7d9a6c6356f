import type { Conversation } from "../../client/index.ts";
import { ConversationError } from "../../core/base/errors.ts";
import { RUN_MESSAGE_ID } from "../../core/wire/conversation.ts";
import { withClient } from "../client.ts";
import { printAnswer } from "../output/print-answer.ts";
import { note } from "../output/terminal.ts";

export async function retry(workflowId: string, given: string | undefined, options: { json?: boolean }): Promise<void> {
  await withClient(async (client) => {
    const chat = client.conversationOf(workflowId);
    const messageId = given ?? (await lastFailedTurn(chat));
    const turn = await chat.turn(messageId).retry();
    process.once("SIGINT", () => {
      note("Stopped waiting, and the turn goes on. Run the same command to get its answer.", "yellow");
      process.exit(130);
    });
    await printAnswer(turn.answer(), { client, chat, messageId, json: options.json });
  });
}

async function lastFailedTurn(chat: Conversation): Promise<string> {
  const events = await chat.transcript();
  const failures = events.flatMap((event) =>
    event.type === "turn_ended" && event.error && event.error.reason !== "cancelled" ? event.turn : [],
  );
  // A scheduled run also fails if its turn has an answer that `onResult` never took.
  const last = failures.at(-1) ?? events.find(({ turn }) => turn === RUN_MESSAGE_ID)?.turn;
  if (last === undefined) throw new ConversationError("not_retryable", `No turn of ${chat.workflowId} has failed.`);
  return last;
}
