import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import type { Conversation } from "outlast/client";
import type { MockRequest } from "outlast/testing";
import { ofType } from "../support/events.ts";
import type { Defer } from "../support/harness.ts";

export const newKey = (id = "k1") => `${id}:${randomBytes(32).toString("base64")}`;
export const READ = { annotations: { readOnlyHint: true } };
export const said = (text: string) => ({ content: [{ type: "text", text }] });

export interface TestTool {
  run?(input: any, extra: any): unknown;
  [field: string]: unknown;
}

export interface Seen {
  id?: number;
  method: string;
  bearer: string | undefined;
  headers: IncomingMessage["headers"];
  params: any;
}

export type TestServer = Awaited<ReturnType<typeof startServer>>;

/** A server on the official SDK, with sessions. `intercept` returns true to keep a request from it. */
export async function startServer(defer: Defer, tools: Record<string, TestTool>, { pageSize = 100 } = {}) {
  const sessions = new Map<string, { server: Server; transport: StreamableHTTPServerTransport }>();
  const http = createServer(async (request, response) => {
    const body = request.method === "POST" ? JSON.parse(await text(request)) : undefined;
    const { headers } = request;
    const bearer = headers.authorization?.replace("Bearer ", "");
    const seen = { method: body ? body.method : request.method, bearer, headers, params: body?.params, id: body?.id };
    self.seen.push(seen);
    if (self.intercept(seen, response)) return;
    const id = headers["mcp-session-id"] as string | undefined;
    const transport = id ? sessions.get(id)?.transport : await openSession();
    if (transport) await transport.handleRequest(request, response, body);
    else response.writeHead(404).end("No such session.");
  });

  async function openSession() {
    const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: { listChanged: true } } });
    server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
      const all = Object.entries(self.tools).map(([name, { run: _, ...fields }]) => {
        return { name, description: `The tool ${name}.`, inputSchema: { type: "object" }, ...fields };
      });
      const [from, to] = [Number(params?.cursor ?? 0), Number(params?.cursor ?? 0) + pageSize];
      return { tools: all.slice(from, to), ...(to < all.length && { nextCursor: String(to) }) };
    });
    server.setRequestHandler(CallToolRequestSchema, async ({ params }, extra) => {
      self.ran.push({ tool: params.name, input: params.arguments });
      return ((await self.tools[params.name]!.run?.(params.arguments, { ...extra, server })) ?? said("ok")) as never;
    });
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, { server, transport }),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await server.connect(transport);
    return transport;
  }

  await once(http.listen(0, "127.0.0.1"), "listening");
  const { port } = http.address() as AddressInfo;
  const self = {
    url: `http://127.0.0.1:${port}/mcp`,
    tools,
    sessions,
    seen: [] as Seen[],
    ran: [] as { tool: string; input: any }[],
    intercept: (_seen: Seen, _response: ServerResponse): unknown => false,
    count: (method: string) => self.seen.filter((each) => each.method === method).length,
    stop() {
      sessions.clear();
      http.close();
      http.closeAllConnections();
    },
    resume: () => once(http.listen(port, "127.0.0.1"), "listening"),
  };
  defer(self.stop);
  return self;
}

/** A model that makes the calls in the user's message, as `calls` wrote them, and then says "Done.". */
export function obedient({ text, step }: MockRequest) {
  return step === 0 && text.startsWith("{") ? JSON.parse(text) : "Done.";
}

type Wanted = string | [tool: string, input: unknown];

export function calls(...wanted: Wanted[]): string {
  const pairs = wanted.map((each) => (typeof each === "string" ? [each, {}] : each));
  return JSON.stringify({ calls: pairs.map(([tool, input]) => ({ tool, input })) });
}

/** Has an obedient model make the calls in one turn, and gives their outcomes in the same order. */
export async function outcomes(chat: Conversation<any>, ...wanted: Wanted[]) {
  const answer = await chat.ask(calls(...wanted));
  const finished = ofType(await chat.transcript(), "call_finished");
  return (answer.calls as { id: string }[]).map(({ id }) => finished.find(({ callId }) => callId === id)!);
}

export async function warningsOf(chat: Conversation<any>): Promise<string[]> {
  return ofType(await chat.transcript(), "warning").map(({ message }) => message);
}

/** The schema that a request showed the model for a tool. */
export function shownTool({ body }: MockRequest, name: string) {
  const { description, inputSchema } = (body as any).toolConfig.tools.find(
    ({ toolSpec }: any) => toolSpec?.name === name,
  ).toolSpec;
  return { description, schema: inputSchema.json };
}
