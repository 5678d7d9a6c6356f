import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { attachment, MEDIA_FORMATS, type MediaType } from "../../core/attachment.ts";
import { ToolError } from "../../core/errors.ts";
import { isJsonObject } from "../../core/json.ts";
import { formatBytes } from "../../core/text.ts";
import { UnprovenFailure } from "../unproven.ts";
import type { Listed } from "./listing.ts";
import { provesNotRun } from "./not-run.ts";

/** The SDKs' words for a handler that returned a result which the server would not send. */
const AFTER_HANDLER = /Output validation error|Invalid (tools\/call result|structured content)/i;

/** What a tool of our own would have returned, or thrown. */
export function resultOf(answer: CallToolResult, tool: Listed & { isOnce: boolean }): unknown {
  const { content = [], structuredContent, isError } = answer;
  const text = content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  if (isError) {
    const structured = structuredContent === undefined ? "" : JSON.stringify(structuredContent);
    const message = text.trim() || structured || "The tool failed, and gave no reason.";
    if (!tool.isOnce || provesNotRun(text, tool.name)) throw new ToolError(message);
    // Servers send `isError` for whatever a handler throws, also after its effect.
    throw AFTER_HANDLER.test(text) ? new Error(message) : new UnprovenFailure(message);
  }
  const others = content.filter(({ type }) => type !== "text");
  if (structuredContent === undefined || structuredContent === null || repeatsFile(structuredContent, others)) {
    return others.length === 0 ? text : content.length === 1 ? partOf(content[0] as ContentBlock) : content.map(partOf);
  }
  // Servers repeat it as text for older clients, and the model needs one copy.
  const result = isWrapped(answer, tool) ? (structuredContent as { result: unknown }).result : structuredContent;
  return others.length === 0 ? result : { result, content: others.map(partOf) };
}

function isWrapped({ structuredContent, _meta }: CallToolResult, tool: Pick<Listed, "wrapsResult">): boolean {
  const fastmcp: unknown = _meta?.fastmcp;
  const saysSo = tool.wrapsResult || (isJsonObject(fastmcp) && fastmcp.wrap_result === true);
  return saysSo && isJsonObject(structuredContent) && "result" in structuredContent;
}

/** A file's base64, as text, would only fill the model's context. */
function repeatsFile(structured: unknown, blocks: readonly ContentBlock[]): boolean {
  const files = blocks.flatMap((block) => {
    if (block.type === "resource") return "blob" in block.resource ? block.resource.blob : [];
    return "data" in block ? block.data : [];
  });
  return files.some((base64) => base64 !== "" && JSON.stringify(structured).includes(base64));
}

function partOf(block: ContentBlock): unknown {
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
    case "audio":
      return fileOf(block.data, block.mimeType);
    case "resource_link":
      return { uri: block.uri, name: block.name, description: block.description, mimeType: block.mimeType };
    case "resource": {
      const { uri, mimeType, ...body } = block.resource;
      if ("text" in body) return { uri, mimeType, text: body.text };
      return { uri, mimeType, file: fileOf(body.blob, mimeType ?? "", uri.split("/").at(-1)) };
    }
  }
}

function fileOf(base64: string, mimeType: string, name?: string): unknown {
  const data = Buffer.from(base64, "base64");
  const mediaType = mimeType
    .toLowerCase()
    .replace(/\s*;.*/s, "")
    .replace("image/jpg", "image/jpeg");
  if (Object.hasOwn(MEDIA_FORMATS, mediaType)) return attachment({ data, mediaType: mediaType as MediaType, name });
  return `[${formatBytes(data.length)} of ${mediaType || "an unnamed type"}, which a model cannot be given]`;
}
