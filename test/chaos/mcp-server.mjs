// An MCP server on the official SDK, on the port that the command line names. Its sessions die with it.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { report } from "./report.mjs";

const HINTS = { look_mcp: { readOnlyHint: true }, put_mcp: { idempotentHint: true }, pay_mcp: {} };
const inputSchema = { op: z.string(), fate: z.enum(["fine", "declined"]), ms: z.number(), pid: z.number() };
const refusal = (text) => ({ isError: true, content: [{ type: "text", text }] });
const sessions = new Map();

async function openSession() {
  const server = new McpServer({ name: "chaos", version: "1" });
  for (const [tool, annotations] of Object.entries(HINTS)) {
    server.registerTool(tool, { description: tool, inputSchema, annotations }, async ({ op, fate, ms, pid }, extra) => {
      const call = { tool, op, pid, key: extra._meta["outlast/idempotencyKey"] };
      await report("after the mark", call);
      if (fate === "declined") return refusal("Declined.");
      if (!(await report("after the effect", call))) return refusal("Voided.");
      return delay(ms, { content: [{ type: "text", text: op }] });
    });
  }
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

createServer(async (request, response) => {
  const id = request.headers["mcp-session-id"];
  const transport = id ? sessions.get(id) : await openSession();
  if (transport) await transport.handleRequest(request, response);
  else response.writeHead(404).end("No such session.");
}).listen(Number(process.argv[2]), "127.0.0.1", () => console.log("The server is ready."));
