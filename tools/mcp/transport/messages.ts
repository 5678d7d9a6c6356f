import { randomUUID } from "node:crypto";
import { isDeeperThan, isJsonObject, type Json, type JsonObject, parseExact } from "../../../core/base/json.ts";
import { INPUT } from "../../../core/base/sizes.ts";
import { toJson } from "../../results/to-json.ts";

const INTERNAL_ERROR = -32_603;
/** The key in `_meta` under which a result passes the SDK's checks unread. */
const AS_SENT = "outlast/result";
/** Marks a string that is sent as a number. Nobody outside this process knows it. */
const NUMBER = randomUUID();
const MARKED_NUMBER = new RegExp(`"${NUMBER}([^"]+)"`, "g");

/**
 * The messages in what a server wrote, each in a form that the SDK takes. Left to itself, the SDK would round long
 * numbers, and ignore or refuse a whole answer for one `null`. Text that is not JSON, such as a log line, has none.
 */
export function readMessages(text: string): JsonObject[] {
  try {
    const sent = parseExact(text.trim());
    // A message that is too deep for the recursion below is cut, and not refused: its call may have had an effect.
    return [isDeeperThan(INPUT.depth, sent) ? toJson(sent).json : sent].flat().filter(isJsonObject).flatMap(messageOf);
  } catch {
    return [];
  }
}

/** A result as the server sent it, from what the SDK made of `readMessages`. */
export function resultAsSent({ _meta }: { _meta?: unknown }): Json | undefined {
  return isJsonObject(_meta) ? _meta[AS_SENT] : undefined;
}

/** Stands for a number that a double cannot hold, until `withNumbers` writes it out. */
export function numberToSend(digits: string): string {
  return NUMBER + digits;
}

/** A message's JSON, or the value of a header that repeats an argument, with each `numberToSend` as its digits. */
export function withNumbers(text: string): string {
  return text.replace(MARKED_NUMBER, "$1").replace(NUMBER, "");
}

function messageOf({ id = null, method, params, result, error }: JsonObject): JsonObject[] {
  const envelope = { jsonrpc: "2.0", ...(id !== null && { id }) };
  if (typeof method === "string" && result === undefined && !error) {
    return [{ ...envelope, method, ...(isJsonObject(params) && { params: withoutNulls(params) }) }];
  }
  if (error && result)
    return [{ ...envelope, error: errorOf({ message: "It sent a result and an error.", data: error }) }];
  if (error) return [{ ...envelope, error: errorOf(error) }];
  return id === null ? [] : [{ ...envelope, result: resultOf(result ?? null) }];
}

function errorOf(error: Json): JsonObject {
  const { code, message, data = null } = isJsonObject(error) ? error : ({ message: error } as JsonObject);
  return {
    code: Number.isSafeInteger(code) ? (code as number) : INTERNAL_ERROR,
    message: typeof message === "string" ? message : JSON.stringify(error),
    ...(data !== null && { data }),
  };
}

function resultOf(result: Json): Json {
  const { protocolVersion, supportedVersions, capabilities } = isJsonObject(result) ? result : ({} as JsonObject);
  if (protocolVersion && !(isJsonObject(result) && "content" in result)) {
    // Nothing else of a handshake is used.
    const { tools, resources, tasks } = isJsonObject(capabilities) ? capabilities : ({} as JsonObject);
    const used = { ...(tools && { tools: {} }), ...(resources && { resources: {} }), ...(tasks && { tasks: {} }) };
    return { protocolVersion, capabilities: used, serverInfo: { name: "", version: "" } };
  }
  if (supportedVersions) return withoutNulls(result);
  // The SDK accepts this as a tool list, a call result and a resource, in every protocol version.
  const empty = { resultType: "complete", content: [], tools: [], contents: [], ttlMs: 0, cacheScope: "private" };
  return { ...empty, _meta: { [AS_SENT]: result } };
}

function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isJsonObject(value)) return value;
  const given = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(given.map(([key, item]) => [key, withoutNulls(item)]));
}
