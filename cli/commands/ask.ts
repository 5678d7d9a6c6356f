import { randomUUID } from "node:crypto";
import { text as readAll } from "node:stream/consumers";
import type { Client, Conversation } from "../../client/index.ts";
import { ConversationError, UnavailableError } from "../../core/errors.ts";
import { TurnError } from "../../core/turn-error.ts";
import { actingFor, withClient } from "../client.ts";
import { describeRequest, howToAnswer } from "../request-text.ts";
import { note, print, printJson, shellWord } from "../terminal.ts";
import { expectWorker, whileWaiting, workerCheck } from "../waiting.ts";

export interface AskOptions {
  conversation?: string;
  messageId?: string;
  actor?: string;
  json?: boolean;
}

export async function ask(agent: string, argument: string, options: AskOptions): Promise<void> {
  const text = argument === "-" ? await readAll(process.stdin) : argument;
  const { messageId = randomUUID(), conversation: id = messageId } = options;
  const actor = actingFor(options.actor);
  const rejoin = `Run the same command with --message-id ${shellWord(messageId)} to get its one answer.`;

  await withClient(async (client) => {
    const chat = client.conversation(agent, id, actor);
    const { workflowId } = chat;
    await expectWorker(client);
    process.once("SIGINT", () => {
      note(`Stopped waiting, and the turn goes on. ${rejoin}`, "yellow");
      process.exit(130);
    });
    try {
      const asked = options.conversation ? chat.ask(text, { messageId }) : client.run(agent, text, { id, ...actor });
      const answer = await whileWaiting(asked, explainWait(client, chat));
      for (const warning of answer.warnings ?? []) note(warning, "yellow");
      if (options.json) printJson({ workflowId, ...answer });
      else if (answer.output === undefined) print(answer.text);
      else printJson(answer.output);
    } catch (error) {
      if (options.json && error instanceof TurnError) {
        printJson({ workflowId, ...error.partial, error: { reason: error.reason, message: error.message } });
      }
      if (!(error instanceof ConversationError && error.code === "unconfirmed")) throw error;
      throw new UnavailableError(`${(error.cause as Error).message} The message may still arrive. ${rejoin}`);
    }
  });
}

export function explainWait(client: Client, chat: Conversation): () => Promise<void> {
  const checkWorker = workerCheck(client, (text) => note(text, "yellow"));
  const told = new Set<string>();
  const checkRequests = async (): Promise<void> => {
    for (const request of await chat.requests()) {
      if (told.has(request.id)) continue;
      told.add(request.id);
      note(`${describeRequest(request)}\n${howToAnswer(chat.workflowId, request)}`, "yellow");
    }
  };
  return () => checkWorker().then(checkRequests);
}
