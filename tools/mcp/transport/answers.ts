import { isJsonObject, type Json, type JsonObject } from "../../../core/base/json.ts";
import { clip } from "../../../core/base/text.ts";
import type { McpSession } from "../../../core/wire/paused.ts";
import { McpFailure } from "../failure.ts";

/** A heartbeat must hold a task's id. */
const TASK_ID_LENGTH = 4096;

/** What a server can answer to a call. */
export type CallAnswer =
  | { type: "result"; result: JsonObject }
  | { type: "input"; inputRequests: Json | undefined; state?: string | undefined; startsOver?: true }
  | { type: "task"; id: string; session: McpSession | undefined };

/** `asTask` says that the call asked for a task of protocol version 2025-11-25. */
export function callAnswerOf(
  sent: JsonObject,
  asked: { asTask: boolean; session: McpSession | undefined },
): CallAnswer {
  const { resultType = "complete", inputRequests, requestState, task, taskId } = sent;
  if (resultType === "input_required")
    return { type: "input", inputRequests, state: typeof requestState === "string" ? requestState : undefined };
  const legacyId = isJsonObject(task) ? task.taskId : undefined;
  const id = resultType === "task" ? taskId : asked.asTask ? legacyId : undefined;
  if (typeof id === "string" && id.length <= TASK_ID_LENGTH) return { type: "task", id, session: asked.session };
  // A task that nobody asked for cannot be followed, and nothing shows whether its work has been done.
  if ((resultType ?? "complete") === "complete" && !legacyId) return { type: "result", result: sent };
  throw notAResult(sent);
}

/** The links that a server wants opened before it takes a call, from the `data` of its error. */
export function linksToOpen(data: unknown): CallAnswer | undefined {
  const links = isJsonObject(data) && Array.isArray(data.elicitations) ? data.elicitations : [];
  const requests = links.map((params, index) => [`link-${index}`, { method: "elicitation/create", params }]);
  return links.length > 0
    ? { type: "input", inputRequests: Object.fromEntries(requests), startsOver: true }
    : undefined;
}

export function notAResult(sent: unknown): McpFailure {
  return new McpFailure("failed", `Its answer is not a result: ${clip(JSON.stringify(sent), 300)}`);
}
