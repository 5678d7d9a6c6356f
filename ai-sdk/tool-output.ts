import { ToolError } from "../core/base/errors.ts";
import { attachment, type MediaType } from "../core/define/attachment.ts";

/** What `toModelOutput` returns, in versions 6 and 7. */
export type ModelOutput =
  | { type: "text" | "json" | "error-text" | "error-json"; value: unknown }
  | { type: "execution-denied"; reason?: string }
  | { type: "content"; value: ContentPart[] };

interface ContentPart {
  type: string;
  text?: string;
  data?: string | Uint8Array | { type: string; data?: string | Uint8Array; text?: string; url?: URL };
  url?: string;
  mediaType?: string;
  filename?: string;
}

/** What the model reads. It throws a ToolError for an output that stands for an error. */
export function fromModelOutput(output: ModelOutput): unknown {
  switch (output.type) {
    case "text":
    case "json":
      return output.value;
    case "error-text":
    case "error-json":
      throw new ToolError(typeof output.value === "string" ? output.value : JSON.stringify(output.value));
    case "execution-denied":
      throw new ToolError(output.reason ?? "The call was denied.");
    case "content": {
      const parts = output.value.map(fromContent);
      return parts.every((part) => typeof part === "string") ? parts.join("\n") : parts;
    }
    default:
      throw new Error('toModelOutput must return an object like { type: "text", value }.');
  }
}

/** A URL is never fetched, since a tool's result may name any address. */
function fromContent({ type, text, data, url, mediaType, filename: name }: ContentPart): unknown {
  const source = typeof data === "string" || data instanceof Uint8Array ? { text, url, data } : { text, url, ...data };
  if (source.text !== undefined) return source.text;
  const [, inlineType, inline] = /^data:([^;,]+);base64,(.*)$/s.exec(String(source.url)) ?? [];
  const content = source.data ?? inline;
  if (content === undefined) return source.url ? `[A file at ${source.url}]` : `[A ${type} part was left out.]`;
  const bytes = typeof content === "string" ? Buffer.from(content, "base64") : content;
  return attachment({ data: bytes, mediaType: (inlineType ?? mediaType) as MediaType, name });
}
