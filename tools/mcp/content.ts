import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import { formatBytes } from "../../core/base/text.ts";
import { attachment, MEDIA_FORMATS, type MediaType } from "../../core/define/attachment.ts";

/** Fields of a block that are for the client, and not for the model. */
const FOR_CLIENTS = ["_meta", "annotations", "icons"];

/** One block of a result's `content`, as a tool of our own would return it. */
export interface Part {
  value: unknown;
  /** Set if it is a file. */
  base64?: string;
}

/** Whatever is not known as text or a file is passed on as the JSON that it is. */
export function partsOf(content: Json | undefined): Part[] {
  const blocks = [content ?? []].flat().filter((block) => block !== null);
  return blocks.map((block) => (isJsonObject(block) ? partOf(fieldsOf(block)) : { value: block }));
}

function partOf(block: JsonObject): Part {
  const { type = "text", ...fields } = block;
  const { text, data, mimeType, resource } = fields;
  if (type === "text" && ("text" in fields || Object.keys(fields).length === 0)) return { value: text ?? "" };
  if (typeof data === "string" && (mimeType || type === "image" || type === "audio")) return fileOf(data, mimeType);
  if (type === "resource_link") return { value: fields };
  if (type !== "resource" || !isJsonObject(resource)) return { value: block };

  const { blob, ...about } = fieldsOf(resource);
  if (typeof blob !== "string") return { value: fieldsOf(resource) };
  const file = fileOf(blob, about.mimeType, about.uri?.toString().split("/").at(-1));
  return { ...file, value: { ...about, file: file.value } };
}

/** A server that is written in Python may spell `mimeType` as its own code does. */
function fieldsOf(block: JsonObject): JsonObject {
  const given = Object.entries(block).filter(([key, value]) => value !== null && !FOR_CLIENTS.includes(key));
  return Object.fromEntries(given.map(([key, value]) => [key === "mime_type" ? "mimeType" : key, value]));
}

function fileOf(encoded: string, mimeType: Json | undefined, name?: string): Part {
  const [prefix = "", typeInUrl = ""] = /^data:([^,]{0,200});base64,/.exec(encoded) ?? [];
  const base64 = encoded.slice(prefix.length);
  const data = Buffer.from(base64, "base64");
  const mediaType = String(mimeType ?? typeInUrl)
    .toLowerCase()
    .replace(/\s*;.*/s, "")
    .replace("image/jpg", "image/jpeg");
  const value = Object.hasOwn(MEDIA_FORMATS, mediaType)
    ? attachment({ data, mediaType: mediaType as MediaType, name })
    : `[${formatBytes(data.length)} of ${mediaType || "an unnamed type"}, which a model cannot be given]`;
  return { value, base64 };
}
