// A turn as an MCP task: in the extension of 2026, and in the core protocol of 2025-11-25.
import { type McpServer, RELATED_TASK_META_KEY } from "@modelcontextprotocol/server";
import { type DetailedTask, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { z } from "zod";
import { Refusal } from "../refusal.ts";
import type { Task } from "../tasks/task.ts";
import { type AgentContext, readTask, stopTask, taskAt } from "../tasks/tasks.ts";
import { awaitResult, isForCaller, resultOf, statusLineOf } from "./ask.ts";
import { elicitationsOf, type Peer, takeResponses } from "./elicitation.ts";
import { protocolError } from "./errors.ts";

/** Each poll is a few queries, and counts among the caller's requests. */
const POLL_MS = 2000;

type Summary = Pick<DetailedTask, "taskId" | "status" | "statusMessage" | "createdAt" | "lastUpdatedAt">;

const NAMED = { params: z.object({ taskId: z.string() }) };

/** The SDK's extension, with the conversation as its store. */
export function tasksExtension(context: AgentContext, peer: Peer): TasksExtension {
  return new TasksExtension({
    create: async (params) => ({ ...summaryOf(params.context?.task as Task), ttlMs: null, pollIntervalMs: POLL_MS }),
    get: (id) => using(context, id, (task) => detailsOf(task, peer)),
    update: (id, responses) => using(context, id, (task) => takeResponses(task, responses).then(() => true)),
    cancel: (id) => using(context, id, (task) => stopTask(context, task).then(() => true)),
  });
}

export function addOldTasks(server: McpServer["server"], context: AgentContext, peer: Peer): void {
  server.registerCapabilities({ tasks: { cancel: {}, requests: { tools: { call: {} } } } });
  server.setRequestHandler("tasks/get", NAMED, ({ taskId }) => using(context, taskId, oldTaskOf));
  server.setRequestHandler("tasks/cancel", NAMED, ({ taskId }) =>
    using(context, taskId, async (task) => {
      if (task.state.end) throw new Refusal("ended", "The task has already ended.");
      await stopTask(context, task);
      return oldTaskOf(task);
    }),
  );
  server.setRequestHandler("tasks/result", NAMED, async ({ taskId }, call) => {
    try {
      const result = await awaitResult(await taskAt(context, taskId), { context, peer, server, call });
      return { ...result, _meta: { [RELATED_TASK_META_KEY]: { taskId } } };
    } catch (error) {
      call.mcpReq.signal.throwIfAborted();
      throw protocolError(context, error);
    }
  });
}

export function oldTaskOf(task: Task): Record<string, unknown> {
  const summary = summaryOf(task);
  const hasFailed = summary.status === "completed" && task.state.end?.error;
  return { ...summary, ...(hasFailed && { status: "failed" }), ttl: null, pollInterval: POLL_MS };
}

/** In the extension, a tool that fails still completes its task, with an error as the result. */
function summaryOf({ id, state }: Task): Summary {
  const { end, requests, startedAt, changedAt } = state;
  const ended = end?.error?.reason === "cancelled" ? "cancelled" : "completed";
  const status = end ? ended : requests.some(isForCaller) ? "input_required" : "working";
  return { taskId: id, status, statusMessage: statusLineOf(state), createdAt: startedAt, lastUpdatedAt: changedAt };
}

function detailsOf(task: Task, peer: Peer): DetailedTask {
  const summary = summaryOf(task);
  const inputRequests = elicitationsOf(task.state.requests.filter(isForCaller), peer);
  return {
    ...{ ...summary, ttlMs: null, pollIntervalMs: POLL_MS },
    ...(summary.status === "completed" && { result: resultOf(task) }),
    ...(summary.status === "input_required" && { inputRequests }),
  } as DetailedTask;
}

function using<T>(context: AgentContext, id: string, work: (task: Task) => T | Promise<T>): Promise<T> {
  return readTask(context, id)
    .then(work)
    .catch((error: unknown) => Promise.reject(protocolError(context, error)));
}
