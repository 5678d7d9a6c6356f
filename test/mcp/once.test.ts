import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CreateMessageResultSchema, McpError } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect } from "vitest";
import { z } from "zod";
import { next } from "../support/events.ts";
import { type Defer, QUICK_RETRY, test } from "../support/harness.ts";
import { calls, obedient, outcomes, READ, said, startServer } from "./support.ts";

const defaults = { retry: QUICK_RETRY };
const fail =
  (code: number, message = "Nope.") =>
  () =>
    Promise.reject(new McpError(code, message));

/** A server on the SDK's McpServer, which turns what a handler throws, and its own checks, into `isError`. */
async function serve(defer: Defer, register: (server: McpServer) => void): Promise<string> {
  const http = createServer(async (request, response) => {
    const server = new McpServer({ name: "test", version: "1" });
    register(server);
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  defer(() => void http.close().closeAllConnections());
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
}

describe("a `once` call to an MCP server", () => {
  test("is unknown after any JSON-RPC error that can follow its handler", async ({ start, defer }) => {
    const sampling = { method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } };
    const server = await startServer(defer, {
      bad_result: { run: () => ({ content: "Paid." }) },
      samples: { run: (_, { sendRequest }) => sendRequest(sampling, CreateMessageResultSchema) },
      passes_on: { run: fail(-32602, "Tool other not found") },
      ...Object.fromEntries([32700, 32600, 32602, 32603, 32042].map((code) => [`e${code}`, { run: fail(-code) }])),
    });
    const names = Object.keys(server.tools);
    server.tools.read = { ...READ, run: fail(-32602) };
    const { chat } = await start({ agent: { mcp: { s: { url: server.url, defaults } } }, model: obedient });
    const results = await outcomes(chat, ...names, "read");

    expect(results.map(({ status }) => status)).toEqual([...names.map(() => "unknown"), "error"]);
    expect(results[0]!.error!.message).toContain("Invalid tools/call result");
    expect(server.ran.map(({ tool }) => tool).sort()).toEqual([...names, "read"].sort());
  });

  test("runs again unasked only if `isError` is the SDK's refusal to run it", async ({ start, defer }) => {
    const ledger: string[] = [];
    let isDeployed = false;
    const url = await serve(defer, (server) => {
      const add = (name: string, options: object, answer: () => unknown) =>
        server.registerTool(name, options, () => {
          ledger.push(name);
          return answer() as never;
        });
      add("bad_output", { outputSchema: { n: z.number() } }, () => ({ content: [], structuredContent: { n: "1" } }));
      add("throws", {}, () => Promise.reject(new Error("The receipt could not be mailed.")));
      add("distrusted", READ, fail(-32602));
      add("trusted", {}, fail(-32602));
      add("picky", { inputSchema: { n: z.number().refine((n) => n > 1) } }, () => said("Paid."));
      if (!isDeployed) add("removed", {}, () => said("Paid."));
    });
    const tools = { distrusted: { effect: "once" }, trusted: { effect: "idempotent" } } as const;
    const { chat } = await start({ agent: { mcp: { s: { url, defaults, tools } } }, model: obedient });
    await chat.ask("List them.");
    isDeployed = true;
    const results = await outcomes(
      chat,
      "bad_output",
      "throws",
      "distrusted",
      "trusted",
      ["picky", { n: 1 }],
      "removed",
    );

    expect(results.map(({ status }) => status)).toEqual(["unknown", "error", "error", "error", "error", "error"]);
    expect(results[1]!.error!.message).toContain("The receipt could not be mailed.");
    expect(ledger.sort()).toEqual(["bad_output", "distrusted", "throws", "trusted"]);

    const turn = await chat.send(calls(["picky", { n: 1 }], ["picky", { n: 1 }], "throws", "throws"));
    const { request } = await next(turn, "request_opened");
    expect(request).toMatchObject({ kind: "approval", tool: "throws" });
    await chat.deny(request.id, { by: "dana" });
    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["error", "error", "error", "denied"]);
    expect(ledger.filter((name) => name === "throws")).toHaveLength(2);
    expect((await chat.unsettled()).map(({ tool }) => tool)).not.toContain("throws");
  });

  test("is unknown, and is not sent again, after an HTTP status that can follow its handler", async ({
    start,
    defer,
  }) => {
    const error = (code: number, message: string) => JSON.stringify({ jsonrpc: "2.0", error: { code, message } });
    const answers: Record<string, [number, string]> = {
      parse: [400, error(-32700, "Parse error")],
      checkout: [400, "The checkout session could not be closed."],
      method: [404, error(-32601, "Method not found")],
      see_other: [303, ""],
      conflict: [409, ""],
      closed: [499, ""],
    };
    const names = Object.keys(answers);
    const server = await startServer(defer, Object.fromEntries(names.map((name) => [name, {}])));
    server.intercept = ({ method, params }, response) => {
      const answer = method === "tools/call" && answers[params.name];
      return answer && response.writeHead(answer[0], { location: server.url }).end(answer[1]);
    };
    const { chat } = await start({ agent: { mcp: { s: { url: server.url, defaults } } }, model: obedient });

    expect((await outcomes(chat, ...names)).map(({ status }) => status)).toEqual(names.map(() => "unknown"));
    expect(server.count("tools/call")).toBe(names.length);
  });
});
