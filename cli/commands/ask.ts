import { randomUUID } from "node:crypto";
import { text as readAll } from "node:stream/consumers";
import { ConfigError, ConversationError, UnavailableError } from "../../core/base/errors.ts";
import { RUN_MESSAGE_ID } from "../../core/wire/conversation.ts";
import type { Priority } from "../../core/wire/quota.ts";
import { actingFor, withClient } from "../client.ts";
import { printAnswer } from "../output/print-answer.ts";
import { note, shellWord } from "../output/terminal.ts";
import { expectWorker } from "../output/waiting.ts";

interface AskOptions {
  conversation?: string;
  messageId?: string;
  replaces?: string;
  actor?: string;
  tenant?: string;
  priority: Priority;
  json?: boolean;
}

export async function ask(agent: string, argument: string, options: AskOptions): Promise<void> {
  const text = argument === "-" ? await readAll(process.stdin) : argument;
  const { messageId = randomUUID(), conversation: id = messageId, priority } = options;
  const { replaces } = options;
  if (replaces && !options.conversation) throw new ConfigError("--replaces needs the message's --conversation.");
  const actor = actingFor(options);
  const rejoin = `Run the same command with --message-id ${shellWord(messageId)} to get its one answer.`;

  await withClient(async (client) => {
    const chat = client.conversation(agent, id, actor);
    await expectWorker(client);
    process.once("SIGINT", () => {
      note(`Stopped waiting, and the turn goes on. ${rejoin}`, "yellow");
      process.exit(130);
    });
    try {
      const asked = options.conversation
        ? chat.ask(text, { messageId, replaces, priority })
        : client.run(agent, text, { id, priority, ...actor });
      const own = options.conversation ? messageId : RUN_MESSAGE_ID;
      await printAnswer(asked, { client, chat, messageId: own, json: options.json });
    } catch (error) {
      if (!(error instanceof ConversationError && error.code === "unconfirmed")) throw error;
      throw new UnavailableError(`${(error.cause as Error).message} The message may still arrive. ${rejoin}`);
    }
  });
}
