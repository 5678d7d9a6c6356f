import { randomUUID } from "node:crypto";
import { z } from "zod";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { optionsObject } from "../../core/checks/options.ts";
import { findMessage } from "../../core/rewind/past.ts";
import type { Message } from "../../core/wire/conversation.ts";
import { activeTraceparent } from "../../core/wire/telemetry.ts";
import { type ActorOptions, senderOf } from "../connection/actor.ts";
import { checkInput, idInput, invalidInput } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { checkText } from "../message.ts";
import { pagesOf, readLine } from "./line.ts";

export interface RegenerateOptions {
  /** The user's message to answer again. All after it leaves the context. Default: the last. */
  replaces?: string | undefined;
  /** New words for that message, which keeps its files. Default: the same words. */
  text?: string | undefined;
  /** The new turn's id. Regenerating again under it gives the same turn. Default: a random id. */
  messageId?: string | undefined;
}

const regenerateInput = optionsObject({
  replaces: idInput.optional(),
  text: z.string().optional(),
  messageId: idInput.optional(),
});

/** An earlier message once more, under a new id, as the message that replaces it. */
export async function messageAgain(link: Link, actor: ActorOptions, options: RegenerateOptions): Promise<Message> {
  const { replaces, text: edited, messageId } = checkInput(regenerateInput, options, "regenerate");
  if (messageId !== undefined && messageId === replaces) {
    throw invalidInput("regenerate.messageId is the id of the new turn, so it must differ from replaces.");
  }
  // After a lost reply the conversation may have moved on, so the message that it took is the one to send again.
  const own = messageId === undefined ? undefined : await readLine(link, messageId);
  const isRepeat = own !== undefined && (own.pending ?? own.near) !== undefined;
  const line = isRepeat ? own : await readLine(link, replaces);
  const wanted = isRepeat ? messageId : replaces;
  const { id, text, attachments } = line.pending ?? (await findMessage(pagesOf(link), { ...line, messageId: wanted }));
  if (edited !== undefined) checkText(edited, attachments ?? []);
  const message: Message = {
    ...{ id: messageId ?? randomUUID(), text: edited?.toWellFormed() ?? text, attachments, replaces: id },
    ...(await senderOf(link, actor)),
    whenBusy: "queue",
    trace: activeTraceparent(),
  };
  if (edited === undefined || jsonBytes(message) <= SIZES.message) return message;
  throw invalidInput("With its attachments, the edited message is too large. Shorten it.");
}
