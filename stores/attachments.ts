import { imageMeta } from "image-meta";
import type { ActorName } from "../core/base/actor.ts";
import { clip, formatBytes } from "../core/base/text.ts";
import {
  type Attachment,
  MEDIA_FORMATS,
  MEDIA_LIMITS,
  mediaKind,
  type StoredAttachment,
} from "../core/define/attachment.ts";
import type { Blobs } from "./blobs/blobs.ts";

interface AttachmentOwner {
  blobs: Blobs | undefined;
  workflowId: string;
  actor?: ActorName;
}

/** Why a provider would refuse this file, if it would. */
export function attachmentProblem({ data, mediaType }: Attachment): string | undefined {
  if (!Object.hasOwn(MEDIA_FORMATS, mediaType)) {
    return `its mediaType is not one of ${Object.keys(MEDIA_FORMATS).join(", ")}`;
  }
  const kind = mediaKind(mediaType);
  const limit = MEDIA_LIMITS[kind].bytes;
  if (data.length === 0) return "it is empty";
  if (data.length > limit)
    return `it has ${formatBytes(data.length)}, and the limit for one ${kind} is ${formatBytes(limit)}`;
  return kind === "image" ? imageProblem(data, MEDIA_FORMATS[mediaType]) : undefined;
}

export function attachmentName({ name, mediaType }: Attachment): string {
  return clip(String(name ?? "").trim(), 120) || mediaKind(String(mediaType) as Attachment["mediaType"]);
}

export async function storeAttachment(file: Attachment, owner: AttachmentOwner): Promise<StoredAttachment> {
  const info = { mediaType: file.mediaType, name: attachmentName(file), bytes: file.data.length };
  if (owner.blobs) return { ...info, blob: await owner.blobs.put(owner.workflowId, file.data, owner.actor) };
  return { ...info, base64: Buffer.from(file.data).toString("base64") };
}

export async function loadAttachment(file: StoredAttachment, owner: AttachmentOwner): Promise<Uint8Array | undefined> {
  return "base64" in file ? Buffer.from(file.base64, "base64") : owner.blobs?.get(owner.workflowId, file.blob);
}

function imageProblem(data: Uint8Array, format: string): string | undefined {
  try {
    const { type, width = 0, height = 0 } = imageMeta(data);
    if (type?.replace("jpg", "jpeg") !== format) return `it is a ${type} image, not a ${format}`;
    const { pixels } = MEDIA_LIMITS.image;
    return Math.max(width, height) > pixels
      ? `it is ${width} by ${height} pixels, and the limit is ${pixels}`
      : undefined;
  } catch {
    return `it is not a ${format} image`;
  }
}
