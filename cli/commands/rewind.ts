import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { text as readAll } from "node:stream/consumers";
import { type Client, type Conversation, ConversationError, type PastMessage } from "../../client/index.ts";
import { hashOf } from "../../core/base/hash.ts";
import { isJsonObject, type Json } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import { attachment } from "../../core/define/attachment.ts";
import { actingFor, withClient } from "../client.ts";
import { printAnswer } from "../output/print-answer.ts";
import { note, print, printJson } from "../output/terminal.ts";

interface Output {
  json?: boolean;
}

interface RegenerateOptions extends Output {
  messageId?: string;
}

interface ForkOptions extends Output {
  before?: string;
  agent?: string;
  message?: string;
}

export function regenerate(
  workflowId: string,
  replaces: string | undefined,
  options: RegenerateOptions,
): Promise<void> {
  return withClient(async (client) => {
    const chat = await asOwner(client, workflowId);
    const turn = await chat.regenerate({ replaces, messageId: options.messageId });
    await printAnswer(turn.answer(), { client, chat, messageId: turn.messageId, json: options.json });
  });
}

export function fork(source: string, id: string | undefined, options: ForkOptions): Promise<void> {
  const { before, agent, message, json } = options;
  return withClient(async (client) => {
    const chat = await client.conversationOf(source).fork(id ?? randomUUID(), { before, agent });
    const { workflowId } = chat;
    if (message === undefined) return json ? printJson({ workflowId }) : print(workflowId);
    note(`Forked as ${workflowId}.`, "dim");
    // The id follows from the fork's, so running the command again gives the same turn.
    const messageId = `fork-${hashOf(workflowId).slice(0, 12)}`;
    await printAnswer(chat.ask(message, { messageId }), { client, chat, messageId, json });
  });
}

export async function importFile(
  workflowId: string,
  file: string,
  options: Output & Parameters<typeof actingFor>[0],
): Promise<void> {
  const messages = await messagesIn(file);
  await withClient((client) => client.conversationOf(workflowId, actingFor(options)).import(messages));
  if (options.json) printJson({ workflowId, messages: messages.length });
  else print(`${workflowId} begins with the messages of ${file === "-" ? "stdin" : file}.`);
}

export async function rename(workflowId: string, title: string): Promise<void> {
  await withClient((client) => client.conversationOf(workflowId).rename(title));
  print(`Renamed ${workflowId}.`);
}

/** A message must come from the conversation's actor, whom an operator need not know. */
async function asOwner(client: Client, workflowId: string): Promise<Conversation> {
  return client.conversationOf(workflowId, { actor: await client.conversationOf(workflowId).actor() });
}

/** JSON has no dates or bytes, so a file gives `at` in ISO 8601 and an attachment's `data` in base64. */
async function messagesIn(file: string): Promise<PastMessage[]> {
  const revived = (message: Json): unknown => {
    if (!isJsonObject(message)) return message;
    const { at, attachments } = message;
    const fileOf = (each: Json): unknown =>
      isJsonObject(each) && typeof each.data === "string"
        ? attachment({ ...each, data: Buffer.from(each.data, "base64") } as never)
        : each;
    return {
      ...message,
      ...(typeof at === "string" && { at: new Date(at) }),
      ...(Array.isArray(attachments) && { attachments: attachments.map(fileOf) }),
    };
  };
  try {
    const parsed: Json = JSON.parse(await (file === "-" ? readAll(process.stdin) : readFile(file, "utf8")));
    return (Array.isArray(parsed) ? parsed.map(revived) : parsed) as PastMessage[];
  } catch (error) {
    throw new ConversationError("invalid_input", `${file} is not a JSON list of messages: ${causeOf(error, 200)}`);
  }
}
