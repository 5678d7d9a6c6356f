// The tool `ask`: its schemas, the message that a call sends, and the result that it waits for.
import { randomUUID } from "node:crypto";
import {
  type CallToolResult,
  type InputRequiredResult,
  inputRequired,
  type McpServer,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Deadline } from "../../core/base/abort.ts";
import { toMs } from "../../core/base/time.ts";
import { messageId as idSchema } from "../http/schemas.ts";
import { descriptionOf } from "../json-rpc.ts";
import { checked } from "../route.ts";
import { conversationId, type GatewayRequest, json } from "../schemas.ts";
import { mayGrant, promptOf } from "../tasks/prompts.ts";
import type { Task } from "../tasks/task.ts";
import { type AgentContext, startTask, type TaskMessage, taskAt } from "../tasks/tasks.ts";
import type { TurnState } from "../tasks/turn-state.ts";
import { elicit, elicitationsOf, type Peer, takeResponses } from "./elicitation.ts";
import { isMadeId } from "./repeats.ts";

/** Outlast's own MCP client sends the same value under this key with each attempt at a call. */
const IDEMPOTENCY_KEY = "outlast/idempotencyKey";

const NEXT = {
  question: "Call ask again with this conversation, and the answer as the message.",
  person:
    "No message can answer this. Once a person has, repeat the call with the same message, conversation and messageId.",
  working: "To wait for the answer, repeat the call with the same message, and this conversation and messageId.",
};
const REPEAT = "This is the result of your earlier call with the same message. Nothing was run again.";

const inputSchema = z.strictObject({
  message: z.string().describe("What to ask or tell the agent, or the answer to its question."),
  conversation: conversationId
    .optional()
    .describe("To go on with a conversation, the id that an earlier result gave. Default: a new one."),
  messageId: idSchema
    .optional()
    .describe("A new unique id, such as a UUID. Repeating the call with it gives the same answer, and runs nothing."),
});

const outputSchema = z.looseObject({
  conversation: z.string(),
  messageId: z.string(),
  status: z.enum(["completed", "working", "input_required", "failed", "cancelled"]),
  text: z.string().describe("The answer, the reason that there is none, or what the agent waits for."),
  output: json.optional().describe("The answer as data, if the agent has a schema for it."),
  requests: z.array(z.looseObject({ id: z.string(), kind: z.string() })).optional(),
});

export interface Waiting {
  context: AgentContext;
  peer: Peer;
  server: McpServer["server"];
  call: ServerContext;
  /** Ends the wait. Its timer stands still while the user has a form. Default: the call's own signal. */
  patience?: Deadline;
  /** The call had no id, and has joined the turn of an earlier one. */
  isRepeat?: boolean;
}

interface Sending {
  call: ServerContext;
  /** Gives the id of a message that came with none. Default: a random one. */
  idFor?(message: Pick<TaskMessage, "text" | "conversation">): Promise<string>;
}

export function toolOf({ options, agent }: AgentContext, { isModern }: Peer): Tool {
  const schemaOf = (schema: z.ZodType): Tool["inputSchema"] => {
    const { $schema: _, ...rest } = z.toJSONSchema(schema);
    return rest as Tool["inputSchema"];
  };
  return {
    name: "ask",
    title: `Ask ${agent}`,
    description: `${descriptionOf(options, agent)}\nThis tool sends it a message, and gives its answer.`,
    inputSchema: schemaOf(inputSchema),
    outputSchema: schemaOf(outputSchema),
    ...(!isModern && { execution: { taskSupport: "optional" } }),
  };
}

/** Sends the message. A call that comes back with the user's answers sends those, and no message. */
export async function sendAsk(
  context: AgentContext,
  args: unknown,
  { call: { mcpReq }, idFor }: Sending,
): Promise<Task> {
  const { message: text, conversation, messageId } = checked(inputSchema, args ?? {}, "arguments");
  const taskId = mcpReq.requestState();
  if (typeof taskId === "string") {
    const task = await taskAt(context, taskId);
    await takeResponses(task, mcpReq.inputResponses ?? {});
    return task;
  }
  const meta = mcpReq._meta ?? {};
  const key = messageId ?? meta.messageId ?? meta[IDEMPOTENCY_KEY] ?? context.request.headers.get("idempotency-key");
  const id = checked(idSchema, key ?? (await idFor?.({ text, conversation })) ?? randomUUID(), "messageId");
  return startTask(context, { text, messageId: id, conversation: conversation ?? (isMadeId(id) ? id : undefined) });
}

/** Waits until the turn ends or needs something of the caller, through any wait for an approver or an operator. */
export async function awaitResult(task: Task, waiting: Waiting): Promise<CallToolResult | InputRequiredResult> {
  const { peer, server, call, patience } = waiting;
  const asked = new Set(Object.keys(call.mcpReq.inputResponses ?? {}));
  const { id, _meta } = call.mcpReq;
  peer.resumeAt?.({ id, taskId: task.id, progressToken: _meta?.progressToken });
  const progress = progressOf(task.state, waiting);
  let release: (() => void) | undefined;
  try {
    await progress.report();
    for await (const state of task.follow(patience?.signal ?? call.mcpReq.signal)) {
      release?.();
      release = state.requests.some(isForCaller) ? patience?.hold() : undefined;
      await progress.report();
      const due = state.requests.filter((request) => isForCaller(request) && !asked.has(request.id));
      const inputRequests = elicitationsOf(due, peer);
      if (Object.keys(inputRequests).length === 0 && due.length > 0) break;
      if (due.length > 0 && peer.isModern) return inputRequired({ inputRequests, requestState: task.id });
      for (const [requestId, request] of Object.entries(inputRequests)) {
        asked.add(requestId);
        await elicit(task, { requestId, request, server, call });
      }
    }
  } finally {
    progress.stop();
  }
  return resultOf(task, waiting);
}

export function isForCaller(request: GatewayRequest): boolean {
  return mayGrant(request) || request.url !== undefined;
}

export function statusLineOf({ requests, activity, end }: TurnState): string | undefined {
  if (end) return end.error?.message;
  return requests.length > 0 ? requests.map(promptOf).join("\n") : activity;
}

/** The second block of text is for a model, which may not be shown the structured content. */
export function resultOf(
  { conversation, messageId, output, state }: Task,
  { isRepeat }: Pick<Waiting, "isRepeat"> = {},
): CallToolResult {
  const { end, requests } = state;
  const failure = end?.error?.reason === "cancelled" ? "cancelled" : "failed";
  const unfinished = requests.some(isForCaller) ? "input_required" : "working";
  const status = end ? (end.error ? failure : "completed") : unfinished;
  const line = statusLineOf(state) ?? (state.text || (output === undefined ? "" : JSON.stringify(output)));
  const text = status === "working" ? `There is no answer yet. ${line}` : line;
  const asker = requests.some(({ kind }) => kind === "question") ? "question" : "person";
  const next = NEXT[status === "working" ? status : asker];
  const where = { conversation, messageId, status } as const;
  return {
    content: [
      { type: "text", text },
      { type: "text", text: JSON.stringify({ ...where, ...(!end && { next }), ...(isRepeat && { note: REPEAT }) }) },
    ],
    structuredContent: { ...where, text, ...(output !== undefined && { output }), ...(!end && { requests }) },
    ...(end?.error && { isError: true }),
  };
}

/** Reports each change. It also repeats itself, since a client may take silence for a time-out. */
function progressOf(state: TurnState, { context, call }: Waiting): { report(): Promise<void>; stop(): void } {
  const progressToken = call.mcpReq._meta?.progressToken;
  let [progress, message]: [number, string | undefined] = [0, undefined];
  const send = async (): Promise<void> => {
    if (progressToken === undefined || state.end) return;
    [progress, message] = [progress + 1, statusLineOf(state)];
    // It fails only if the caller has gone, which also ends the wait.
    await call.mcpReq
      .notify({ method: "notifications/progress", params: { progressToken, progress, message } })
      .catch(() => {});
  };
  const timer = setInterval(send, toMs(context.options.limits.keepAlive));
  return {
    report: async () => (statusLineOf(state) === message ? undefined : send()),
    stop: () => clearInterval(timer),
  };
}
