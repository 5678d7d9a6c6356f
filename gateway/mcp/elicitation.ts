// A turn's requests as MCP elicitations, and the user's responses as their answers.

import type { McpServer, ServerContext } from "@modelcontextprotocol/server";
import { type ElicitRequest, type ElicitRequestFormParams, RELATED_TASK_META_KEY } from "@modelcontextprotocol/server";
import { z } from "zod";
import { ConversationError, type Request } from "../../client/index.ts";
import type { JsonObject } from "../../core/base/json.ts";
import { elicitationIn } from "../../core/journal/request.ts";
import { type GatewayRequest, json, type RequestAnswer } from "../schemas.ts";
import { promptOf } from "../tasks/prompts.ts";
import { SEPARATOR, type Task } from "../tasks/task.ts";
import { type AgentContext, taskAt } from "../tasks/tasks.ts";
import type { ResumePoint } from "./stream.ts";

export type Mode = "form" | "url";

/** What is known of the client. */
export interface Peer {
  /** It speaks the protocol of 2026, in which a server sends no requests. */
  isModern: boolean;
  modes: readonly Mode[];
  /** Tells the client how to resume the call, if it can. */
  resumeAt?: ((point: ResumePoint) => void) | undefined;
}

type Form = ElicitRequestFormParams["requestedSchema"];

const ANSWER: Form = {
  type: "object",
  properties: { answer: { type: "string", title: "Answer" } },
  required: ["answer"],
};
const APPROVAL: Form = {
  type: "object",
  properties: { approved: { type: "boolean", title: "Approve" }, reason: { type: "string", title: "Reason" } },
  required: ["approved"],
};

const declinedSchema = z.object({ action: z.literal("decline") });
const acceptedSchema = z.object({ action: z.literal("accept"), content: z.record(z.string(), json).default({}) });

/** Those of the requests that this client can put to its user, by their ids. */
export function elicitationsOf(requests: GatewayRequest[], { modes }: Peer): Record<string, ElicitRequest> {
  const all = requests.flatMap((request) => {
    const how = formOrLinkOf(request);
    if (!how || !modes.includes(how.mode)) return [];
    return [[request.id, { method: "elicitation/create", params: { message: promptOf(request), ...how } }]];
  });
  return Object.fromEntries(all);
}

/**
 * Before 2026 the server sends the request, and the response comes in a POST of its own, perhaps to another gateway.
 * So the request's id says what it asks about, and nothing waits for it here.
 */
export async function elicit(
  task: Task,
  sending: { requestId: string; request: ElicitRequest; server: McpServer["server"]; call: ServerContext },
): Promise<void> {
  const { requestId, request, server, call } = sending;
  const params = {
    ...request.params,
    ...(request.params.mode === "url" && { elicitationId: requestId }),
    ...(call.mcpReq.method === "tasks/result" && { _meta: { [RELATED_TASK_META_KEY]: { taskId: task.id } } }),
  };
  const message = { jsonrpc: "2.0", id: requestId + SEPARATOR + task.id, method: request.method, params } as const;
  await server.transport?.send(message, { relatedRequestId: call.mcpReq.id });
}

/** Takes the response to a request that `elicit` sent. */
export async function takeLateResponse(context: AgentContext, { id, result }: JsonObject): Promise<void> {
  const [requestId = "", ...taskId] = String(id).split(SEPARATOR);
  const task = await taskAt(context, taskId.join(SEPARATOR));
  await takeResponses(task, { [requestId]: result }).catch((error: unknown) => {
    if (!(error instanceof ConversationError && error.code === "invalid_input")) throw error;
    // The call that asked hears nothing of this POST, and would wait until the request expired.
    const reason = `The answer does not fit the form. ${error.message}`;
    return task.answer((request) => (request.id === requestId ? { verdict: "denied", reason } : undefined));
  });
}

/** A response to a request that is no longer open does nothing. */
export function takeResponses(task: Task, responses: Record<string, unknown>): Promise<void> {
  return task.answer((request) =>
    Object.hasOwn(responses, request.id) ? answerIn(responses[request.id], request) : undefined,
  );
}

function formOrLinkOf(
  request: GatewayRequest,
): { mode: "form"; requestedSchema: Form } | { mode: "url"; url: string } | undefined {
  switch (request.kind) {
    case "question":
      return { mode: "form", requestedSchema: ANSWER };
    case "approval":
      return { mode: "form", requestedSchema: APPROVAL };
    case "elicitation": {
      const asked = elicitationIn(request);
      return asked.mode === "url"
        ? { mode: "url", url: asked.url }
        : { mode: "form", requestedSchema: asked.schema as Form };
    }
    default:
      return request.url === undefined ? undefined : { mode: "url", url: request.url };
  }
}

/** Anything but a clear yes denies. A sign-in that the user has accepted stays open until its callback comes. */
function answerIn(response: unknown, { kind }: Request): RequestAnswer | undefined {
  const content = acceptedSchema.safeParse(response).data?.content;
  // A user who closes the dialog has not said no.
  if (!content && kind === "consent" && !declinedSchema.safeParse(response).success)
    return { verdict: "denied", forNow: true };
  if (!content) return { verdict: "denied" };
  const { answer, approved, reason } = content;
  switch (kind) {
    case "question":
      return typeof answer === "string" && answer.trim()
        ? { verdict: "resolved", result: answer }
        : { verdict: "denied" };
    case "approval":
      return {
        verdict: approved === true ? "approved" : "denied",
        reason: (typeof reason === "string" && reason) || undefined,
      };
    case "elicitation":
      return { verdict: "resolved", result: content };
    default:
      return undefined;
  }
}
