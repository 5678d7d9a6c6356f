import type { ElicitRequest, ElicitResult } from "@modelcontextprotocol/client";
import type { McpOptions } from "../../../core/define/mcp.ts";

/** Nobody can be asked: the request holds a live connection, and would die with the worker. */
export function answerElicitation(request: ElicitRequest["params"], policy: McpOptions["elicitation"]): ElicitResult {
  if (policy !== "defaults" || !("requestedSchema" in request)) return { action: "decline" };
  const { properties, required = [] } = request.requestedSchema;
  const content = Object.fromEntries(
    Object.entries(properties).flatMap(([name, field]) => (field.default === undefined ? [] : [[name, field.default]])),
  );
  // A form with nothing to fill in is a plain "are you sure?".
  const isComplete = Object.keys(content).length > 0 && required.every((name) => Object.hasOwn(content, name));
  return isComplete ? { action: "accept", content } : { action: "decline" };
}
