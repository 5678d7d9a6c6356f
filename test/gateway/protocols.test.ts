// What ACP, A2A and MCP do beside the gateway's other features. CI has no time for these.
import { createServer } from "node:http";
import { codeTool } from "outlast";
import { createGateway } from "outlast/gateway";
import { describe } from "vitest";
import { call, obedient, plan, refundTool } from "../calls/support.ts";
import { said as result, startServer } from "../mcp/support.ts";
import { launchBrowser } from "../support/browser.ts";
import { freePort, projectOf } from "../support/cli.ts";
import { gate } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { bareSocket, editorAt, socketUrl } from "./acp-support.ts";
import { startIssuer } from "./issuer.ts";
import { at, callerAt, listening, newId, serveGateway } from "./support.ts";
import { a2aClient, lastOf, MCP_CLIENTS, mcpClient, POLICY, plain, said, shownBy } from "./task-support.ts";

const FORM = { type: "object", properties: { seat: { type: "string" } }, required: ["seat"] };

describe.runIf(TEST_ALL).concurrent("the agent protocols", () => {
  test("an MCP server's form reaches an A2A or an MCP caller", async ({ world, defer, expect }) => {
    const w = await world({ model: obedient });
    const answers: any[] = [];
    const airline = await startServer(defer, {
      book: {
        async run(_, { server, requestId: relatedRequestId }) {
          answers.push(await server.elicitInput({ message: "Seat?", requestedSchema: FORM }, { relatedRequestId }));
          return result("Booked.");
        },
      },
    });
    await w.addWorker({ agent: { mcp: { airline: { url: airline.url } } } });
    const { url, errors } = await serveGateway(defer, { client: w.client, ...POLICY });
    const [user, message] = [newId(), plan(call("book", {}))];

    const a2a = await a2aClient(url, user);
    const { id: taskId, status } = plain(await a2a.sendMessage(said(message)));
    expect(status.message.parts[0].text).toContain("airline asks: Seat?");
    const fill = (form: object) => a2a.sendMessage(said([{ data: { verdict: "resolved", result: form } }], { taskId }));
    await expect(fill({})).rejects.toThrow("seat");
    expect(plain(await fill({ seat: "a2a" })).state).toBe("completed");

    const book = async (kind: (typeof MCP_CLIENTS)[number], content: object) => {
      const { ask } = await mcpClient(defer, kind, { url, user, elicit: () => ({ action: "accept", content }) });
      expect((await ask({ message })).structuredContent.status).toBe("completed");
    };
    for (const kind of MCP_CLIENTS) await book(kind, { seat: kind });
    await book("1.x", {});
    expect(answers.map(({ action, content }) => content?.seat ?? action)).toEqual(["a2a", ...MCP_CLIENTS, "decline"]);
    expect(errors).toEqual([]);
  });

  test("calls go on at the next gateway when one stops gracefully", async ({ start, defer, expect }) => {
    const stopped = gate();
    const { client, mock } = await start({ model: () => stopped.opened.then(() => "Done.") });
    const open = () => createGateway({ ...POLICY, agents: ["agent"], client });
    let gateway = open();
    const url = await listening(
      defer,
      createServer((request, response) => gateway.listener(request, response)),
    );
    const user = newId();
    const a2a = await a2aClient(url, user);
    const stream = shownBy(a2a.sendMessageStream(said("Hi.")));
    const { id } = (await stream.next()).value!;
    const cut = expect(lastOf(stream)).rejects.toThrow("stopping");
    const calls = MCP_CLIENTS.map(async (kind) => {
      const [{ ask }, args] = [await mcpClient(defer, kind, { url, user }), { message: "Hi.", messageId: newId() }];
      if (kind === "2.x in 2026") await expect(ask(args)).rejects.toThrow("stopping");
      return (await ask(args)).content[0].text;
    });
    await expect.poll(() => mock.requests.length).toBe(4);
    gateway.close();
    gateway = open();
    await cut;
    const resumed = shownBy(a2a.resubscribeTask({ id, tenant: "" }));
    await resumed.next();
    stopped.open();
    expect([(await lastOf(resumed)).text, ...(await Promise.all(calls))]).toEqual(Array(4).fill("Done."));
    expect(mock.requests).toHaveLength(4);
  });

  test("ACP shows a script's calls, and says that a turn took too many steps", async ({ start, defer, expect }) => {
    const { tool, runs } = refundTool({ needsApproval: true });
    const agent = { tools: { refund: tool, run_code: codeTool() }, limits: { steps: 2 } };
    const web = await serveGateway(defer, { client: (await start({ model: obedient, agent })).client });
    const [editor, later] = [await editorAt(defer, web.url), await editorAt(defer, web.url)];
    const id = await editor.newSession();
    const replying = editor.prompt(
      id,
      plan(call("run_code", { code: 'await tools.refund({ order_id: "A1", amount: 3 });' })),
    );
    const asked = await editor.nextQuestion();
    expect(asked.params.toolCall).toMatchObject({ title: "refund", rawInput: { amount: 3 } });
    asked.choose("allow");
    await replying;
    expect([editor.lines(), runs.length]).toEqual([["run_code: completed", "refund: completed", "agent: Done."], 1]);
    const [script, inner] = editor.updates.filter(({ sessionUpdate }) => sessionUpdate === "tool_call");
    expect(inner!._meta).toEqual({ parentCallId: script!.toolCallId });
    await later.load(id);
    expect(later.lines().slice(1)).toEqual(editor.lines());
    const endless = plan(...[1, 2, 3].map((n) => call("run_code", { code: `return ${n};` })));
    expect((await editor.prompt(id, endless)).stopReason).toBe("max_turn_requests");
  });

  test("a browser opens ACP's socket with its token, and only from a listed origin", async ({
    start,
    defer,
    expect,
  }) => {
    const [{ client }, issuer, browser] = await Promise.all([start(), startIssuer(defer), launchBrowser()]);
    defer(() => browser.close());
    const site = () =>
      listening(
        defer,
        createServer((_, response) => response.end("An app.")),
      );
    const [app, other] = [await site(), await site()];
    const web = await serveGateway(defer, { client, auth: { ...issuer.auth, forwardToken: false }, cors: [app] });
    const page = await browser.newPage();
    const from = async (origin: string, token: string) => {
      await page.goto(origin);
      return page.evaluate(`new Promise((resolve) => {
        const socket = new WebSocket("${socketUrl(web.url)}", ["acp", "bearer.${token}"]);
        const send = (id, method, params) => socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
        socket.onclose = () => resolve("refused");
        socket.onopen = () => send(1, "initialize", { protocolVersion: 1 });
        socket.onmessage = ({ data }) => {
          const { id, result } = JSON.parse(data);
          if (id === 1) send(2, "session/new", { cwd: "/", mcpServers: [] });
          if (id === 2) send(3, "session/prompt", { ...result, prompt: [{ type: "text", text: "Hi." }] });
          if (id === 3) resolve(result.stopReason);
        };
      })`);
    };
    const token = await issuer.token("ann");
    expect([await from(app, token), await from(app, "bad"), await from(other, token)]).toEqual([
      "end_turn",
      "refused",
      "refused",
    ]);
  });

  test("without the protocols' packages, the gateway serves the rest and names each", async ({
    start,
    defer,
    expect,
  }) => {
    const cli = projectOf(await start());
    cli.write({
      "outlast.config.mjs": `import { bedrock } from "outlast";
        export default { agents: { agent: { model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0") } } };`,
      "register.mjs": 'import { register } from "node:module"; register("./hide.mjs", import.meta.url);',
      "hide.mjs": `export const resolve = (name, context, next) =>
        next(/^@(a2a-js|agentclientprotocol|modelcontextprotocol)/.test(name) ? "outlast-absent-package" : name, context);`,
    });
    const [env, port] = [{ NODE_OPTIONS: "--import ./register.mjs" }, await freePort()];
    const serving = cli.start(["serve", "--port", String(port)], env);
    await serving.sees(/is ready/);
    const url = `http://127.0.0.1:${port}`;
    const web = callerAt(url);
    expect((await web.post(at(newId(), "/messages"), { text: "Hi." })).status).toBe(200);
    const errorOf = async (protocol: string) =>
      (await web.post(`/agents/agent/${protocol}`, { jsonrpc: "2.0", id: 1, method: "ping" })).body.error.message;
    expect(await errorOf("a2a")).toContain("npm install @a2a-js/sdk");
    expect(await errorOf("mcp")).toContain("npm install @modelcontextprotocol/server");
    expect(await bareSocket(defer, socketUrl(url))).toBe(500);
    await serving.sees(/npm install @agentclientprotocol\/sdk/);
    const { code, stdout, stderr } = await cli.start(["acp", "agent"], env).finished;
    expect([code === 0, stdout, stderr]).toEqual([
      false,
      "",
      expect.stringContaining("npm install @agentclientprotocol/sdk"),
    ]);
  });
});
