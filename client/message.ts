import { randomUUID } from "node:crypto";
import { z } from "zod";
import { jsonBytes } from "../core/base/json.ts";
import { COUNTS, SIZES } from "../core/base/sizes.ts";
import { formatBytes } from "../core/base/text.ts";
import { listOf } from "../core/checks/input-schemas.ts";
import { optionsObject } from "../core/checks/options.ts";
import {
  type Attachment,
  isAttachment,
  MEDIA_LIMITS,
  mediaKind,
  REQUEST_FILE_BYTES,
} from "../core/define/attachment.ts";
import type { Message, WhenBusy } from "../core/wire/conversation.ts";
import { PRIORITIES, type Priority } from "../core/wire/quota.ts";
import { activeTraceparent } from "../core/wire/telemetry.ts";
import { attachmentName, attachmentProblem, storeAttachment } from "../stores/attachments.ts";
import { type ActorOptions, senderOf } from "./connection/actor.ts";
import { noConversation } from "./connection/failures.ts";
import { checkInput, idInput, invalidInput } from "./connection/input.ts";
import type { Address } from "./connection/link.ts";
import { request } from "./connection/rpc.ts";
import { describeRun } from "./connection/runs.ts";
import { checkSender } from "./owner.ts";

export interface SendOptions {
  /** Sending a message again under its id gives the same turn. Other text under that id is a `conflict`. Default: a random id. */
  messageId?: string | undefined;
  /** While a turn runs: wait for it, join it at its next step, or cancel it and go next. Default `"queue"`. */
  whenBusy?: WhenBusy | undefined;
  attachments?: readonly Attachment[] | undefined;
  /**
   * Edits an earlier message, given by its id: that one and all after it leave the context, and a running turn is
   * cancelled first. The effects of those turns stand, and are not repeated.
   */
  replaces?: string | undefined;
  /** `"live"` turns go before `"batch"` ones, for a model's quota and for worker slots. Default `"live"`. */
  priority?: Priority | undefined;
}

export const attachmentsInput = listOf(
  z.custom<Attachment>(isAttachment, "expected attachment({ data, mediaType })"),
  COUNTS.attachments,
);

const sendInput = optionsObject({
  messageId: idInput.optional(),
  whenBusy: z.enum(["queue", "steer", "interrupt"]).optional(),
  priority: z.enum(PRIORITIES).optional(),
  attachments: attachmentsInput.optional(),
  replaces: idInput.optional(),
});

/** Checks a message against every limit, since one that Temporal finds too large would stall its conversation. */
export async function messageOf(
  address: Address,
  { text, actor, options, title }: { text: string; actor: ActorOptions; options: SendOptions; title?: string },
): Promise<Message> {
  const { session, workflowId } = address;
  const {
    messageId = randomUUID(),
    whenBusy = "queue",
    attachments: files = [],
    replaces,
    priority,
  } = checkInput(sendInput, options, "send");
  if (replaces === messageId)
    throw invalidInput("An edit is a new message, so its messageId must differ from replaces.");
  checkText(text, files, session.stores.blobs ? ADVICE.withStorage : ADVICE.withoutStorage);
  checkFiles(files);
  const sender = await senderOf(address, actor);
  if (files.length > 0) await request(session, () => session.keyCheck.beforeWrite());
  if (replaces !== undefined || (files.length > 0 && session.stores.blobs)) {
    const run = await describeRun(address);
    // Sending would start a conversation that refuses the edit, and that keeps its title with no owner to erase it by.
    if (!run && replaces !== undefined) throw noConversation(workflowId);
    await checkSender(address, run, actor);
  }
  const home = { blobs: session.stores.blobs, workflowId, actor };
  const attachments = await Promise.all(files.map((file) => storeAttachment(file, home)));
  const message: Message = {
    id: messageId,
    text: text.toWellFormed(),
    ...sender,
    whenBusy,
    priority,
    replaces,
    trace: activeTraceparent(),
    title,
  };
  if (attachments.length > 0) message.attachments = attachments;
  if (jsonBytes(message) <= SIZES.message) return message;
  const size = `${formatBytes(jsonBytes(message))} with its attachments, and the limit is ${formatBytes(SIZES.message)}`;
  throw invalidInput(
    `The message takes ${size}. Set OUTLAST_STORAGE, for the client and the workers, to send larger files.`,
  );
}

/** What works for a text that is too large. Without storage, hardly more fits in a document than in the text. */
const ADVICE = {
  withStorage: `Shorten it, or attach it as a document of up to ${formatBytes(MEDIA_LIMITS.document.bytes)}.`,
  withoutStorage:
    "Shorten it, or send it in parts. To attach it as a document, set OUTLAST_STORAGE for the client and the workers.",
};

export function checkText(text: unknown, files: readonly unknown[], advice = "Shorten it."): void {
  if (typeof text !== "string")
    throw invalidInput(`A message is a string, not ${text === null ? "null" : typeof text}.`);
  // Measuring copies the text, so one that is plainly too long is not measured.
  const bytes = text.length > SIZES.text ? text.length : jsonBytes(text);
  if (bytes > SIZES.text) {
    const size = `at least ${formatBytes(bytes)}, and the limit is ${formatBytes(SIZES.text)}`;
    throw invalidInput(`The message is too large: it has ${size}. ${advice}`);
  }
  if (text.trim() === "" && files.length === 0)
    throw invalidInput("The message is empty. Send some text, or an attachment.");
}

export function checkFiles(files: readonly Attachment[]): void {
  for (const file of files) {
    const problem = attachmentProblem(file);
    if (problem)
      throw invalidInput(`The attachment ${JSON.stringify(attachmentName(file))} cannot be sent: ${problem}.`);
  }
  for (const [kind, { count }] of Object.entries(MEDIA_LIMITS)) {
    const sent = files.filter(({ mediaType }) => mediaKind(mediaType) === kind).length;
    if (sent > count)
      throw invalidInput(`The message has ${sent} ${kind}s, and the limit is ${count}. Send fewer at once.`);
  }
  const bytes = files.reduce((sum, { data }) => sum + data.length, 0);
  if (bytes <= REQUEST_FILE_BYTES) return;
  const size = `${formatBytes(bytes)} together, and the limit is ${formatBytes(REQUEST_FILE_BYTES)}`;
  throw invalidInput(`The attachments have ${size}. Send fewer at once.`);
}
