// The files of events, and the limits on those that a user attaches.
import { jsonBytes } from "../../../core/base/json.ts";
import { formatBytes } from "../../../core/base/text.ts";
import { MEDIA_LIMITS, type MediaType, mediaKind, REQUEST_FILE_BYTES } from "../../../core/define/attachment.ts";
import type { AttachmentInfo } from "../../../core/views/events.ts";
import type { Limits } from "../../http/schemas.ts";

export interface SharedFile extends AttachmentInfo {
  /** Where the gateway has it, under its conversation's path. */
  path: string;
}

/** A body's fields beside its text and its files, and a file's beside its name and data. */
const OVERHEAD_BYTES = 150;

export function filesOf({
  cursor,
  attachments = [],
}: {
  cursor: string;
  attachments?: AttachmentInfo[];
}): SharedFile[] {
  return attachments.map((file, index) => ({ ...file, path: `/attachments/${cursor}/${index}` }));
}

export function isImage({ mediaType }: Pick<AttachmentInfo, "mediaType">): boolean {
  return mediaKind(mediaType as MediaType) === "image";
}

/** How many more bytes of files fit in a message. It is negative if the message is too large as it is. */
export function roomIn({ uploadBytes }: Limits, text: string, files: readonly AttachmentInfo[]): number {
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  const around = files.reduce((sum, { name }) => sum + jsonBytes(name) + OVERHEAD_BYTES, jsonBytes(text));
  return Math.min(REQUEST_FILE_BYTES, Math.floor(((uploadBytes - OVERHEAD_BYTES - around) * 3) / 4)) - bytes;
}

/** Why the file cannot join the others, if it cannot. */
export function problemOf(file: AttachmentInfo, others: readonly AttachmentInfo[], limits: Limits): string | undefined {
  const kind = mediaKind(file.mediaType as MediaType);
  const { count, bytes } = MEDIA_LIMITS[kind];
  if (others.filter((each) => isImage(each) === isImage(file)).length >= count)
    return `A message can have ${count} ${kind}s.`;
  const roomAfter = (before: readonly AttachmentInfo[]): number =>
    Math.max(0, roomIn(limits, "", [...before, { ...file, bytes: 0 }]));
  const [size, most] = [`It has ${formatBytes(file.bytes)}`, Math.min(bytes, roomAfter([]))];
  if (file.bytes > most) return `${size}, and the limit is ${formatBytes(most)}.`;
  if (file.bytes <= roomAfter(others)) return undefined;
  return `${size}, and this message has room for ${formatBytes(roomAfter(others))} more. Send it in another.`;
}

/** What a text that is too long for a message is attached as. */
export const TEXT_FILE = { name: "message.txt", mediaType: "text/plain" } as const;

export function fitsAsFile(text: string, others: readonly AttachmentInfo[], limits: Limits): boolean {
  return !problemOf({ ...TEXT_FILE, bytes: new TextEncoder().encode(text).length }, others, limits);
}
