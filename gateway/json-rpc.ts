// What the A2A and MCP endpoints share: each takes one JSON-RPC message in a POST.
import { isJsonObject, type JsonObject } from "../core/base/json.ts";
import { checkOrigin } from "./auth/loopback.ts";
import { readJson } from "./body.ts";
import type { ResolvedOptions } from "./options.ts";
import { Refusal } from "./refusal.ts";
import { checkServed, type RouteContext } from "./route.ts";
import type { Problem } from "./schemas.ts";
import { frame } from "./sse.ts";
import type { AgentContext } from "./tasks/tasks.ts";

const CODES = { parse: -32700, invalidRequest: -32600, internal: -32603, refused: -32000 };

/** Checks the request, and gives its message to `serve`. */
export async function serveRpc(
  context: RouteContext,
  agent: string,
  serve: (context: AgentContext, message: JsonObject) => Promise<Response>,
): Promise<Response> {
  const own = agentContextOf(context, agent);
  let message: unknown;
  try {
    message = await readJson(context.request, context.options.limits.bodyBytes, { exact: true });
  } catch (error) {
    if (!(error instanceof Refusal) || error.problem.code !== "invalid_input") throw error;
    return rpcRefusal(null, error, CODES.parse);
  }
  if (isJsonObject(message) && message.jsonrpc === "2.0") return serve(own, message);
  const refusal = new Refusal("invalid_input", "Send one JSON-RPC 2.0 message. Batches are not served.");
  return rpcRefusal(null, refusal, CODES.invalidRequest);
}

export function agentContextOf(context: RouteContext, agent: string): AgentContext {
  // MCP requires this of every server, even one with `auth`.
  checkOrigin(context.request, context.options.cors);
  checkServed(context, agent);
  return { ...context, agent };
}

/** A refusal's own status and headers, with a JSON-RPC error as the body. */
export function rpcRefusal(id: unknown, refusal: Refusal, code?: number): Response {
  const { status, headers } = refusal.toResponse();
  return Response.json(errorMessage(id, refusal.problem, code), { status, headers });
}

/** The last event of a stream that the gateway has to end. */
export function errorFrame(id: unknown, problem: Problem): string {
  return frame(errorMessage(id, problem));
}

export function descriptionOf({ descriptions = {} }: ResolvedOptions, agent: string): string {
  return (Object.hasOwn(descriptions, agent) && descriptions[agent]) || `The ${agent} agent.`;
}

function errorMessage(id: unknown, problem: Problem, given?: number): object {
  const code = given ?? (problem.code === "internal" ? CODES.internal : CODES.refused);
  return { jsonrpc: "2.0", id: id ?? null, error: { code, message: problem.message, data: { code: problem.code } } };
}
