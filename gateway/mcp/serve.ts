// One MCP server for each request, in whichever version of the protocol that request speaks.
import { randomUUID } from "node:crypto";
import { CLIENT_CAPABILITIES_META_KEY, createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { declaresTasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { z } from "zod";
import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { Refusal } from "../refusal.ts";
import { type AgentContext, glanceAt } from "../tasks/tasks.ts";
import { sendAsk, toolOf } from "./ask.ts";
import { type Mode, type Peer, takeLateResponse } from "./elicitation.ts";
import { protocolError, toolError } from "./errors.ts";
import { type ResumePoint, relay, resumedCall } from "./stream.ts";
import { addOldTasks, oldTaskOf, tasksExtension } from "./tasks.ts";
import { askAndWait, callKeyOf, SESSION } from "./wait.ts";

/** The methods that may take long, and so count as streams. */
const WAITING = ["tools/call", "tasks/result", "subscriptions/listen"];

const capabilities = z.object({ elicitation: z.looseObject({}).optional() }).optional();
const declaredSchema = z.object({
  capabilities,
  _meta: z.object({ [CLIENT_CAPABILITIES_META_KEY]: capabilities }).optional(),
});

export async function serveMcp(context: AgentContext, message: JsonObject): Promise<Response> {
  if (message.method === "notifications/cancelled" && isJsonObject(message.params))
    context.mcpCalls.abandon(callKeyOf(context, message.params.requestId));
  if (message.method !== undefined) return handle(context, message);
  await takeLateResponse(context, message);
  return new Response(null, { status: 202 });
}

/** Goes on with a call whose stream broke. */
export function resumeMcp(context: AgentContext, eventId: string): Promise<Response> {
  const { message, taskId } = resumedCall(eventId);
  const { url, signal } = context.request;
  const headers = new Headers(context.request.headers);
  headers.set("content-type", "application/json");
  headers.set("accept", "application/json, text/event-stream");
  return handle({ ...context, request: new Request(url, { method: "POST", headers, signal }) }, message, taskId);
}

async function handle(context: AgentContext, message: JsonObject, resumes?: string): Promise<Response> {
  const { request, limiter, caller } = context;
  const waits = WAITING.includes(message.method as string);
  if (waits) limiter.checkStream(caller);
  const modes = modesOf(message, request);
  let resumeAt: Peer["resumeAt"];
  const resumable = new Promise<ResumePoint>((resolve) => {
    // Earlier versions take an event with no data for an error, and later ones resume nothing.
    if (request.headers.get("mcp-protocol-version") === "2025-11-25") resumeAt = resolve;
  });
  const handler = createMcpHandler(
    ({ era }) => serverOf(context, { isModern: era === "modern", modes, resumeAt }, resumes),
    {
      responseMode: waits ? "sse" : "auto",
      keepAliveMs: 0,
    },
  );
  const response = await handler.fetch(request, { parsedBody: message });
  // Before 2026 a client names its capabilities only once. It sends this id back each time, so no gateway need keep them.
  // Its random part tells apart the calls of one user's clients.
  if (message.method === "initialize") response.headers.set(SESSION, [...modes, randomUUID()].join("."));
  const { body, headers } = response;
  if (!waits || !body || !headers.get("content-type")?.startsWith("text/event-stream")) return response;
  return relay(context, body, { id: message.id, resumable });
}

function serverOf(context: AgentContext, peer: Peer, resumes: string | undefined): McpServer {
  const tasks = peer.isModern ? tasksExtension(context, peer) : undefined;
  const mcp = new McpServer({ name: context.agent, version: "1" }, { extensions: tasks ? [tasks] : [] });
  const { server } = mcp;
  const tool = toolOf(context, peer);
  server.registerCapabilities({ tools: {} });
  if (!tasks) addOldTasks(server, context, peer);
  server.setRequestHandler("tools/list", () => ({ tools: [tool] }));
  server.setRequestHandler("tools/call", async ({ params }, call) => {
    if (params.name !== tool.name)
      throw protocolError(context, new Refusal("not_found", `The only tool is ${tool.name}.`));
    const isOldTask = !tasks && "task" in params;
    try {
      if (!isOldTask && !(tasks && declaresTasksExtension(call)))
        return await askAndWait(params.arguments, { context, peer, server, call }, resumes);
      const task = await sendAsk(context, params.arguments, { call });
      await glanceAt(context, task);
      return tasks ? await tasks.create(call, { context: { task } }) : { content: [], task: oldTaskOf(task) };
    } catch (error) {
      // The caller has gone, and the turn goes on.
      call.mcpReq.signal.throwIfAborted();
      if (isOldTask) throw protocolError(context, error);
      return toolError(context, error);
    }
  });
  return mcp;
}

/** The kinds of elicitation that the client takes. One that names neither takes forms. */
function modesOf({ params }: JsonObject, { headers }: Request): Mode[] {
  const declared = declaredSchema.safeParse(params).data;
  const own = declared?._meta?.[CLIENT_CAPABILITIES_META_KEY] ?? declared?.capabilities;
  const named = own ? Object.keys(own.elicitation ?? {}) : (headers.get(SESSION)?.split(".") ?? []);
  const modes = (["form", "url"] as const).filter((mode) => named.includes(mode));
  return own?.elicitation && modes.length === 0 ? ["form"] : modes;
}
