// Servers on the official SDKs that ask the user and run tasks, one for each generation of the protocol.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { getRequestListener } from "@hono/node-server";
import * as legacyTasks from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { Server as LegacyServer } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ElicitResultSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { z } from "zod";
import type { Defer } from "../support/harness.ts";
import { said } from "./support.ts";

export const FORM = {
  type: "object",
  properties: {
    seat: { type: "string", enum: ["aisle", "window"] },
    bags: { type: "integer", minimum: 0, maximum: 3, default: 1 },
  },
  required: ["seat"],
} as const;
export const asking = (message: string) => ({
  method: "elicitation/create",
  params: { message, requestedSchema: FORM },
});

/** A task as a test drives it. Each call has a `job` argument that names it. */
export interface Job {
  progress(text: string): Promise<unknown>;
  ask(message: string): Promise<unknown>;
  finish(text: string): Promise<unknown>;
  fail(text: string): Promise<unknown>;
  status(): Promise<string | undefined>;
}

export async function listen(defer: Defer, listener: RequestListener): Promise<string> {
  const http = createServer(listener);
  await once(http.listen(0, "127.0.0.1"), "listening");
  defer(() => http.close().closeAllConnections());
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
}

function jobBoard() {
  const started: { name: string; job: Job }[] = [];
  const waiting = new EventTarget();
  return {
    add(name: string, job: Job) {
      started.push({ name, job });
      waiting.dispatchEvent(new Event(name));
    },
    starts: (name: string) => started.filter((each) => each.name === name).length,
    async job(name: string): Promise<Job> {
      if (!started.some((each) => each.name === name)) await once(waiting, name);
      return started.find((each) => each.name === name)!.job;
    },
  };
}

/** It takes the protocol of 2025 too, with no session, as the SDK does by default. */
export async function startModernServer(defer: Defer) {
  const store = new InMemoryTaskStore();
  const { add, ...board } = jobBoard();
  const rounds: { job: string; state: unknown; responses: unknown }[] = [];
  const reads: string[] = [];
  const inputSchema = z.object({ job: z.string(), ttlMs: z.number().optional() });
  const handler = createMcpHandler(() => {
    const tasks = new TasksExtension(store, { defaultPollIntervalMs: 50 });
    const server = new McpServer({ name: "modern", version: "1" }, { extensions: [tasks] });
    server.registerTool("book", { inputSchema }, ({ job }, { mcpReq }) => {
      const [state, responses] = [mcpReq.requestState(), mcpReq.inputResponses as any];
      rounds.push({ job, state, responses });
      const pay = {
        method: "elicitation/create",
        params: { mode: "url", message: "Pay", url: "https://pay.example/1" },
      };
      if (!state)
        return { resultType: "input_required", inputRequests: { seat: asking("Seat?") }, requestState: "1" } as never;
      if (state === "1" && responses.seat.action === "accept")
        return {
          resultType: "input_required",
          inputRequests: { pay },
          requestState: JSON.stringify(responses.seat.content),
        } as never;
      return said(`${state} ${JSON.stringify(responses)}`) as never;
    });
    server.registerTool("render", { inputSchema }, async ({ job, ttlMs }, context) => {
      const task = await tasks.create(context, { ttlMs });
      const handle = store.handle(task.taskId);
      add(job, {
        progress: handle.status,
        ask: async (message) => (await handle.requireInput({ [message]: asking(message) as never }))[message],
        finish: (result) => handle.complete(said(result) as never),
        fail: (message) => handle.fail({ code: -32603, message }),
        status: async () => (await store.get(task.taskId))?.status,
      });
      return task as never;
    });
    const files = {
      "note://a": { text: "Alpha" },
      "note://b": { text: "Beta" },
      "note://csv": { blob: btoa("a,b"), mimeType: "text/csv" },
      "note://huge": {},
    };
    for (const [uri, file] of Object.entries(files)) {
      server.registerResource(uri, uri, {}, () => {
        reads.push(uri);
        return { contents: [{ uri, ...(uri === "note://huge" ? { text: "x".repeat(11 * 2 ** 20) } : file) } as never] };
      });
    }
    server.registerTool("find", { annotations: { readOnlyHint: true } }, () => ({
      content: ["note://a", "note://csv", "note://huge"].map((uri) => ({ type: "resource_link", uri, name: uri })),
    }));
    return server;
  });
  defer(() => store.close());
  const url = await listen(
    defer,
    getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false }),
  );
  return { url: `${url}/mcp`, rounds, reads, ...board };
}

/** Its tasks are those of 2025-11-25, and belong to the session that started them. */
export async function startLegacyServer(defer: Defer) {
  const [taskStore, taskMessageQueue] = [
    new legacyTasks.InMemoryTaskStore(),
    new legacyTasks.InMemoryTaskMessageQueue(),
  ];
  const { add, ...board } = jobBoard();
  const sessions = new Map<string, StreamableHTTPServerTransport>();
  const requestIds: string[] = [];

  async function openSession() {
    const capabilities = { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } };
    const server = new LegacyServer({ name: "legacy", version: "1" }, { capabilities, taskStore, taskMessageQueue });
    const tool = {
      name: "render",
      inputSchema: { type: "object" as const },
      execution: { taskSupport: "required" as const },
    };
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [tool] }));
    server.setRequestHandler(CallToolRequestSchema, async ({ params: { arguments: input } }, extra) => {
      const task = await extra.taskStore!.createTask({ ttl: (input!.ttlMs as number) ?? 600_000, pollInterval: 50 });
      const { taskId } = task;
      add(input!.job as string, {
        progress: (message) => taskStore.updateTaskStatus(taskId, "working", message),
        async ask(message) {
          await taskStore.updateTaskStatus(taskId, "input_required");
          const reply = await server.request(asking(message) as never, ElicitResultSchema, { relatedTask: { taskId } });
          await taskStore.updateTaskStatus(taskId, "working");
          return reply;
        },
        finish: (result) => taskStore.storeTaskResult(taskId, "completed", said(result)),
        fail: (message) => taskStore.storeTaskResult(taskId, "failed", { ...said(message), isError: true }),
        status: async () => (await taskStore.getTask(taskId))?.status,
      });
      return { task };
    });
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await server.connect(transport);
    return transport;
  }

  defer(() => taskStore.cleanup());
  const url = await listen(defer, async (request, response) => {
    const body = request.method === "POST" ? JSON.parse(await text(request)) : undefined;
    const id = request.headers["mcp-session-id"] as string | undefined;
    if (id && body?.method && "id" in body) requestIds.push(`${id} ${body.id}`);
    const transport = id ? sessions.get(id) : await openSession();
    if (transport) await transport.handleRequest(request, response, body);
    else response.writeHead(404).end("No such session.");
  });
  return { url: `${url}/mcp`, requestIds, ...board };
}
