import { ToolError } from "../../core/base/errors.ts";
import { canonicalJson, isJsonObject, type Json, type JsonObject, parseExact } from "../../core/base/json.ts";
import { UnprovenFailure } from "../call.ts";
import { ResultWithText } from "../results/shape.ts";
import { toJson } from "../results/to-json.ts";
import { type Part, partsOf } from "./content.ts";
import { provesNotRun } from "./failure.ts";
import type { Listed } from "./listing.ts";

/** The SDKs' words for a handler that returned a result which the server would not send. */
const AFTER_HANDLER = /Output validation error|Invalid (tools\/call result|structured content)/i;
const NOT_FAILED: readonly Json[] = [false, "false", 0, ""];
/** Base64 that is shorter could be part of any text. */
const SHORTEST_FILE = 32;

/** What a tool of our own would have returned, or thrown. */
export function resultOf(answer: JsonObject, tool: Listed & { isOnce: boolean }): unknown {
  const { content, structuredContent, structured_content, isError, is_error, _meta, resultType: _, ...other } = answer;
  const all = partsOf(content);
  // A server that follows no version of the protocol puts its data in fields of its own.
  const own = all.length === 0 && Object.values(other).some((value) => value !== null) ? other : undefined;
  const sent = structuredContent ?? structured_content ?? own;
  if (!NOT_FAILED.includes(isError ?? is_error ?? false)) throw errorOf(all, sent, tool);

  const values = all.map(({ value }) => value);
  if (sent === undefined) return values.every(isText) ? values.join("\n") : values.length === 1 ? values[0] : values;
  const structured = isWrapped(sent, _meta, tool) ? (sent.result as Json) : sent;
  const result = withoutFiles(structured, all);
  const isCopy = copyCheck(structured, sent);
  const parts = all.filter((part) => !isCopy(part));
  if (parts.length === 0) return result;
  const besides = parts.map(({ value }) => value);
  return parts.every(isPlainText) ? new ResultWithText(result, besides as string[]) : { result, content: besides };
}

function errorOf(parts: Part[], structured: Json | undefined, tool: Listed & { isOnce: boolean }): Error {
  const text = parts.flatMap((part) => (isPlainText(part) ? part.value : [])).join("\n");
  const others = parts.filter((part) => !isPlainText(part)).map(({ value }) => toJson(value).json);
  const details =
    structured === undefined || asJson(text) === canonicalJson(structured) ? others : [structured, ...others];
  const said = [text, ...details.map((detail) => JSON.stringify(detail))].join("\n").trim();
  const message = said || "The tool failed, and gave no reason.";
  if (!tool.isOnce || provesNotRun(text, tool.name)) return new ToolError(message);
  // Servers send `isError` for whatever a handler throws, also after its effect.
  return AFTER_HANDLER.test(text) ? new Error(message) : new UnprovenFailure(message);
}

function isWrapped(sent: Json, meta: Json | undefined, tool: Pick<Listed, "wrapsResult">): sent is JsonObject {
  const fastmcp = isJsonObject(meta) ? meta.fastmcp : undefined;
  const saysSo = tool.wrapsResult || (isJsonObject(fastmcp) && fastmcp.wrap_result === true);
  return saysSo && isJsonObject(sent) && String(Object.keys(sent)) === "result";
}

/** Servers repeat the JSON as text for older clients: all of it, one field, or each item of a list. */
function copyCheck(structured: Json, sent: Json): (part: Part) => boolean {
  const fields = isJsonObject(structured) ? Object.values(structured) : [];
  const items = (fields.length === 1 ? fields : [structured]).flat();
  const pieces = [sent, structured, ...fields, ...items];
  const copies = new Set(pieces.map(canonicalJson));
  return (part) =>
    isPlainText(part) &&
    (!part.value.trim() || copies.has(JSON.stringify(part.value)) || copies.has(asJson(part.value)));
}

function asJson(text: string): string {
  try {
    return canonicalJson(parseExact(text));
  } catch {
    return "";
  }
}

/** A file's base64, as text, would only fill the model's context. */
function withoutFiles(structured: Json, parts: readonly Part[]): Json {
  const files = parts.flatMap(({ base64 = "" }) => (base64.length < SHORTEST_FILE ? [] : base64));
  if (files.length === 0) return structured;
  const inText = (text: string): string =>
    files.reduce((rest, file) => rest.replaceAll(file, "[file in content]"), text);
  return JSON.parse(JSON.stringify(structured, (_key, item: unknown) => (isText(item) ? inText(item) : item))) as Json;
}

function isPlainText(part: Part): part is { value: string } {
  return isText(part.value) && part.base64 === undefined;
}

function isText(value: unknown): value is string {
  return typeof value === "string";
}
