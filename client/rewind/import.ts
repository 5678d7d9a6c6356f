import { z } from "zod";
import { hashOf } from "../../core/base/hash.ts";
import { type Json, type JsonObject, jsonBytes } from "../../core/base/json.ts";
import { COUNTS, SIZES } from "../../core/base/sizes.ts";
import { formatBytes } from "../../core/base/text.ts";
import { jsonObject, jsonValue, listOf } from "../../core/checks/input-schemas.ts";
import { optionsObject } from "../../core/checks/options.ts";
import type { Attachment } from "../../core/define/attachment.ts";
import type { ImportedMessage } from "../../core/wire/rewind.ts";
import { REWIND_LIMITS } from "../../core/wire/rewind.ts";
import { storeAttachment } from "../../stores/attachments.ts";
import type { ActorOptions } from "../connection/actor.ts";
import { checkInput, idInput, invalidInput } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { request } from "../connection/rpc.ts";
import { describeRun } from "../connection/runs.ts";
import { attachmentsInput, checkFiles, checkText } from "../message.ts";
import { checkSender } from "../owner.ts";
import type { StartArgs } from "../start.ts";
import { inParts, sendParts } from "./parts.ts";

/** A message from a conversation that was held elsewhere. */
export type PastMessage =
  | {
      role: "user";
      text: string;
      /** By which `replaces` and `fork` can name it. Default: one that `transcript()` gives. */
      id?: string | undefined;
      attachments?: readonly Attachment[] | undefined;
      /** When it was sent. Default: now. */
      at?: Date | undefined;
    }
  | { role: "assistant"; text?: string | undefined; calls?: readonly PastCall[] | undefined };

/** It is never run, and the agent need not have its tool. */
export interface PastCall {
  tool: string;
  input: JsonObject;
  result?: Json | undefined;
  /** In place of a result, if the call failed. */
  error?: string | undefined;
}

const callInput = optionsObject({
  tool: z.string().regex(/^[^\s\p{C}]{1,128}$/u, "expected a tool's name"),
  input: jsonObject,
  result: jsonValue.optional(),
  error: z.string().min(1).optional(),
}).refine(({ result, error }) => result === undefined || error === undefined, "give a result or an error, not both");

const roleInput = z.looseObject({ role: z.enum(["user", "assistant"]) });
const INPUTS: Record<PastMessage["role"], z.ZodType<PastMessage>> = {
  user: optionsObject({
    role: z.literal("user"),
    text: z.string(),
    id: idInput.optional(),
    attachments: attachmentsInput.optional(),
    at: z.date().min(new Date(0)).optional(),
  }),
  assistant: optionsObject({
    role: z.literal("assistant"),
    text: z.string().optional(),
    calls: listOf(callInput, COUNTS.callsInReply).optional(),
  }).refine(({ text, calls }) => text?.trim() || calls?.length, "an assistant's message needs text or calls"),
};

/** Nothing is sent until every message has passed. */
export async function importMessages(
  link: Link,
  given: readonly PastMessage[],
  { start, actor: { token: _, ...actor } }: { start: StartArgs; actor: ActorOptions },
): Promise<void> {
  const checked = checkMessages(given);
  const { session, workflowId } = link;
  await request(session, () => session.keyCheck.beforeWrite());
  if (session.stores.blobs) await checkSender(link, await describeRun(link), actor);
  const messages: ImportedMessage[] = [];
  let total = 0;
  for (const [index, message] of checked.entries()) {
    const stored = await storedOf(message, { blobs: session.stores.blobs, workflowId, actor });
    const bytes = jsonBytes(stored);
    total += bytes;
    if (bytes > SIZES.message) throw tooLarge(`import[${index}]`, SIZES.message, "Shorten it");
    if (total > REWIND_LIMITS.importBytes)
      throw tooLarge("The import", REWIND_LIMITS.importBytes, "Replace its oldest messages with a summary");
    messages.push(stored);
  }
  if (messages.length === 0) return;
  const id = hashOf(messages);
  const parts = inParts(messages).map((part) => ({ id, actor, messages: part }));
  await sendParts(link, start, parts);
}

function checkMessages(given: readonly PastMessage[]): PastMessage[] {
  if (!Array.isArray(given) || given.length > COUNTS.listItems) {
    throw invalidInput(`import takes a list of up to ${COUNTS.listItems} messages. Leave out the oldest.`);
  }
  const ids = new Set<string>();
  return Array.from(given, (each, index) => {
    const where = `import[${index}]`;
    const message = checkInput(INPUTS[checkInput(roleInput, each, where).role], each, where);
    if (message.role === "assistant") return message;
    const { id, text, attachments = [] } = message;
    if (id !== undefined && ids.has(id)) throw invalidInput(`${where}.id: an earlier message has the same id.`);
    if (id !== undefined) ids.add(id);
    try {
      checkText(text, attachments);
      checkFiles(attachments);
    } catch (error) {
      throw invalidInput(`${where}: ${(error as Error).message}`);
    }
    return message;
  });
}

async function storedOf(message: PastMessage, home: Parameters<typeof storeAttachment>[1]): Promise<ImportedMessage> {
  if (message.role === "assistant") {
    const wellFormed = (_: string, value: unknown): unknown =>
      typeof value === "string" ? value.toWellFormed() : value;
    return JSON.parse(JSON.stringify(message, wellFormed)) as ImportedMessage;
  }
  const { role, id, text, attachments: files = [], at } = message;
  const stored = await Promise.all(files.map((file) => storeAttachment(file, home)));
  const attachments = stored.length > 0 ? stored : undefined;
  return { role, id, text: text.toWellFormed(), attachments, sentAt: at?.getTime() };
}

function tooLarge(what: string, limit: number, remedy: string): Error {
  const fix = `${remedy}, or set OUTLAST_STORAGE, for the client and the workers, so that files do not count.`;
  return invalidInput(`${what} takes more than the limit of ${formatBytes(limit)}. ${fix}`);
}
