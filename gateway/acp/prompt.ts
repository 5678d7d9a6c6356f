import { randomUUID } from "node:crypto";
import type { AnyMessage, ContentBlock, PromptRequest } from "@agentclientprotocol/sdk";
import { z } from "zod";
import { type Attachment, attachment } from "../../client/index.ts";
import { isRecord } from "../../core/base/input-limits.ts";
import { messageId as messageIdSchema } from "../http/schemas.ts";
import { Refusal } from "../refusal.ts";
import { checked } from "../route.ts";
import { fenced } from "./content.ts";

export interface Message {
  messageId: string;
  text: string;
  attachments: Attachment[];
}

/** A prompt has no id in the protocol, so a client that may send one again gives it in `_meta`. */
export function messageOf({ prompt, _meta }: PromptRequest): Message {
  const parts = prompt.map(partOf);
  return {
    messageId: checked(messageIdSchema, _meta?.messageId ?? randomUUID(), "_meta.messageId"),
    text: parts.filter((part) => typeof part === "string").join("\n"),
    attachments: parts.filter((part) => typeof part !== "string"),
  };
}

/** Moves a `messageId` from beside the prompt into `_meta`. The SDK would drop it, and a repeat would then run twice. */
export function keepingMessageIds(): TransformStream<AnyMessage, AnyMessage> {
  return new TransformStream({
    transform(message, controller) {
      const params = isRecord(message) && "params" in message ? message.params : undefined;
      if (isRecord(params) && params.messageId !== undefined)
        params._meta = { messageId: params.messageId, ...(isRecord(params._meta) && params._meta) };
      controller.enqueue(message);
    },
  });
}

function partOf(block: ContentBlock): string | Attachment {
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
      return fileOf(block.data, block);
    case "resource_link":
      // It is never fetched: it names something on the client's machine, or a place that the caller chose.
      return `Linked, and not included: ${block.name} (${block.uri})`;
    case "resource": {
      const { resource } = block;
      return "text" in resource ? `${resource.uri}:\n${fenced(resource.text)}` : fileOf(resource.blob, resource);
    }
    default:
      throw new Refusal("invalid_input", `A prompt cannot hold ${block.type}. Send text, images or documents.`);
  }
}

/** `send` checks the type, the size and the content. */
function fileOf(base64: string, { mimeType, uri }: { mimeType?: string | null; uri?: string | null }): Attachment {
  return attachment({
    data: Buffer.from(checked(z.base64(), base64, "A file's data"), "base64"),
    mediaType: mimeType as Attachment["mediaType"],
    name: uri?.startsWith("data:") ? undefined : uri?.split("/").at(-1),
  });
}
