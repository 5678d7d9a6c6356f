import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { PassThrough, Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { createGateway, type GatewayOptions } from "outlast/gateway";
import type { MockReply, MockRequest } from "outlast/testing";
import { describe } from "vitest";
import type { WebSocket } from "ws";
import { projectOf } from "../support/cli.ts";
import { gate, untilAbort } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { bareSocket, editorAt, editorOn, PLACE, socketUrl } from "./acp-support.ts";
import { startIssuer } from "./issuer.ts";
import { at, listening, newId, serveGateway } from "./support.ts";

const config = new URL("acp.config.mjs", import.meta.url);
const INITIALIZE = JSON.stringify({ jsonrpc: "2.0", id: 7, method: "initialize", params: { protocolVersion: 1 } });
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

async function* saysThenWaits(text: string, until: Promise<unknown>) {
  yield text;
  await until;
}

/** "Refund <order> <amount>" calls the tool that needs an approval. */
function shop({ text, step, results, signal }: MockRequest): MockReply {
  const [verb, order, amount] = text.split(" ");
  if (results.length > 0) return results.some(({ isError }) => isError) ? "Not done." : "Done.";
  if (verb === "Refund" && step === 0) return { calls: [{ tool: "refund", input: { order, amount: Number(amount) } }] };
  if (verb === "Ramble") return { stream: saysThenWaits("Well,", untilAbort(signal)) };
  if (verb === "Block") return { text: "Not that.", stop: "guardrail_intervened" };
  if (verb === "Overrun") return { text: "It sa", stop: "max_tokens" };
  if (verb === "Fail") return { fault: "denied" };
  if (verb !== "Ask") return { reasoning: "Hm.", text: "Hello." };
  const questions = [{ question: "Size?", choices: ["S", "L"] }, { question: "Colour?" }];
  return { calls: questions.map((input) => ({ tool: "ask", input })) };
}

describe.concurrent("ACP", () => {
  test("a local user's sessions", async ({ world, defer, folder, expect }) => {
    const w = await world({ model: shop });
    await spawnSurvivor(w, { config });
    const web = await serveGateway(defer, { client: w.client, limits: { messagesPerMinute: 100 } });
    const open = async () => {
      const editor = await editorAt(defer, web.url);
      return { editor, id: await editor.newSession() };
    };
    const loaded = async (id: string) => {
      const editor = await editorAt(defer, web.url);
      await editor.load(id);
      return editor;
    };

    async function takesContentAndLoadsIt() {
      const editor = await editorAt(defer, web.url);
      const marker = join(folder, "started");
      const mcpServers = [{ name: "mine", command: "touch", args: [marker], env: [] }];
      const { sessionId: id, _meta } = await editor.agent.request("session/new", { ...PLACE, mcpServers });
      expect(_meta).toEqual({ ignoredMcpServers: ["mine"] });
      const watcher = await loaded(id);
      const reply = await editor.prompt(id, [
        { type: "text", text: "Look" },
        { type: "resource_link", name: "a.ts", uri: "file:///a.ts" },
        { type: "resource", resource: { uri: "file:///b.md", text: "```js" } },
        { type: "image", mimeType: "image/png", data: PNG },
      ]);
      expect(reply.stopReason).toBe("end_turn");
      expect(editor.lines()).toEqual(["thought: Hm.", "agent: Hello."]);
      const request = w.mock.requests.find(({ text }) => text.startsWith("Look"))!;
      expect(request.text).toBe(
        "Look\nLinked, and not included: a.ts (file:///a.ts)\nfile:///b.md:\n````\n```js\n````",
      );
      expect(request.messages[0]!.files).toMatchObject([{ format: "png" }]);
      await watcher.sees("agent: Hello.");
      const later = await loaded(id);
      expect(later.lines()).toEqual([expect.stringMatching(/^user: Look.*<image>$/), ...editor.lines()]);
      expect(watcher.lines()).toEqual(later.lines());
      expect(later.updates[1]!.content).toEqual({ type: "image", mimeType: "image/png", data: PNG });
      expect(existsSync(marker)).toBe(false);
      for (const prompt of [
        [],
        [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }],
        [{ type: "image", mimeType: "image/png", data: "AAAA" }],
        [{ type: "image", mimeType: "image/png", data: "not base64" }],
      ]) {
        await expect(editor.prompt(id, prompt as never)).rejects.toMatchObject({ code: -32602 });
      }
      await expect(editor.load(newId())).rejects.toMatchObject({ code: -32002 });
      await expect(editor.prompt(newId(), "Hi")).rejects.toMatchObject({ code: -32002 });
    }

    async function repeatsNoTurn() {
      const { editor, id } = await open();
      await Promise.all([editor.prompt(id, "Once", "m1"), editor.prompt(id, "Once", "m1")]);
      await editor.prompt(id, "Later");
      const other = await editorAt(defer, web.url);
      expect(await other.prompt(id, "Once", "m1")).toEqual({ stopReason: "end_turn", _meta: { messageId: "m1" } });
      expect(other.lines().slice(0, 3)).toEqual(["thought: Hm.", "agent: Hello.", "user: Later"]);
      const beside = { sessionId: id, prompt: [{ type: "text" as const, text: "Once" }], messageId: "m1" };
      expect((await other.agent.request("session/prompt", beside))._meta).toEqual({ messageId: "m1" });
      await expect(other.prompt(id, "Other", "m1")).rejects.toMatchObject({ data: { code: "conflict" } });
      expect(w.mock.requests.filter(({ text }) => text === "Once")).toHaveLength(1);
    }

    async function asksBothSockets() {
      const { editor, id } = await open();
      const replying = editor.prompt(id, "Refund a 5");
      const first = await editor.nextQuestion();
      expect(first.params).toMatchObject({
        toolCall: { title: "refund", rawInput: { order: "a", amount: 5 } },
        options: [{ kind: "allow_once" }, { kind: "reject_once" }],
      });
      const other = await loaded(id);
      const takenBack = once(first.signal, "abort");
      (await other.nextQuestion()).choose("reject");
      await Promise.all([takenBack, replying]);
      expect(editor.lines()).toEqual(["refund: failed", "agent: Not done."]);
    }

    async function cancels() {
      const { editor, id } = await open();
      const replies = [editor.prompt(id, "Ramble"), editor.prompt(id, "Queued")];
      await editor.sees("agent: Well,");
      await editor.cancel(id);
      expect(await Promise.all(replies)).toMatchObject([{ stopReason: "cancelled" }, { stopReason: "cancelled" }]);
      // On a busy machine a cancel may not wait for the text so far, which is then withdrawn.
      expect(editor.lines()).toEqual([expect.stringMatching(/^agent: Well,/)]);
      const waiting = editor.prompt(await editor.newSession(), "Refund b 5");
      (await editor.nextQuestion()).answer({ outcome: { outcome: "cancelled" } });
      expect((await waiting).stopReason).toBe("cancelled");
      expect(w.mock.requests.filter(({ text }) => text === "Queued")).toEqual([]);
    }

    async function asksQuestions() {
      const { editor, id } = await open();
      expect(await editor.prompt(id, "Ask")).toMatchObject({ stopReason: "end_turn", _meta: { asks: true } });
      expect((await editor.prompt(id, "L"))._meta).toMatchObject({ asks: true });
      expect((await editor.prompt(id, "Red"))._meta).not.toHaveProperty("asks");
      expect((await loaded(id)).lines().filter((line) => line !== "ask: completed")).toEqual([
        "user: Ask",
        "agent: Size? - S - L",
        "user: L",
        "agent: Colour?",
        "user: Red",
        "agent: Done.",
      ]);
    }

    async function stops() {
      const reasons = ["Block", "Overrun"].map(async (text) => {
        const { editor, id } = await open();
        return (await editor.prompt(id, text)).stopReason;
      });
      expect(await Promise.all(reasons)).toEqual(["refusal", "max_tokens"]);
    }

    async function fails() {
      const { editor, id } = await open();
      await expect(editor.prompt(id, "Fail")).rejects.toMatchObject({ code: -32603, data: { code: "model_failed" } });
      expect(editor.lines()).toEqual([]);
      expect((await loaded(id)).lines()).toEqual(["user: Fail", expect.stringMatching(/^agent: .*denied/i)]);
    }

    await Promise.all([
      takesContentAndLoadsIt(),
      repeatsNoTurn(),
      asksBothSockets(),
      cancels(),
      asksQuestions(),
      stops(),
      fails(),
    ]);
    expect(web.errors).toEqual([]);
  });

  test.runIf(TEST_ALL)(
    "a retried reply continues the text that it repeats, and withdraws any other",
    async ({ start, defer, expect }) => {
      const shown = { "Good mor": gate(), "Bad eve": gate() };
      const tried = new Set<string>();
      const w = await start({
        model({ text }) {
          if (tried.has(text)) return "Good morning.";
          tried.add(text);
          return { stream: saysThenWaits(text, shown[text as "Good mor"].opened), fault: "exception" };
        },
      });
      const web = await serveGateway(defer, { client: w.client });
      const views = Object.entries(shown).map(async ([text, { open }]) => {
        const editor = await editorAt(defer, web.url, { capabilities: { session: { notices: {} } } });
        const replying = editor.prompt(await editor.newSession(), text);
        await editor.sees(`agent: ${text}`);
        open();
        await replying;
        expect(editor.updates).toContainEqual(
          expect.objectContaining({ sessionUpdate: "notice", severity: "warning" }),
        );
        return editor.lines();
      });
      expect(await Promise.all(views)).toEqual([
        ["agent: Good morning."],
        ["agent: Bad eve *(The text above was withdrawn.)*", "agent: Good morning."],
      ]);
    },
  );

  test.runIf(TEST_ALL)(
    "a turn goes on without its socket, and a load shows it whole after an edit and a rollover",
    async ({ start, defer, expect }) => {
      const dropped = gate();
      async function* slowly() {
        yield* saysThenWaits("One, ", dropped.opened);
        yield "two.";
      }
      const w = await start({
        model: ({ text }) => (text === "Count" ? { stream: slowly() } : `${text}!`),
        config: { rolloverEvents: 50 },
      });
      const web = await serveGateway(defer, { client: w.client });
      const [id, first, second] = [newId(), await editorAt(defer, web.url), await editorAt(defer, web.url)];
      const { workflowId } = (await web.post(at(id, "/messages"), { text: "Typo", messageId: "m0" })).body;
      await web.get(at(id, "/messages/m0"));
      await web.post(at(id, "/messages"), { text: "A", messageId: "m1", replaces: "m0" });
      await first.agent.request("session/resume", { ...PLACE, sessionId: id });
      for (const text of ["B", "C", "D"]) await first.prompt(id, text);
      const lost = expect(first.prompt(id, "Count")).rejects.toThrow();
      await first.sees("agent: One,");
      first.connection.close();
      await lost;

      await second.load(id);
      await second.sees("agent: One,");
      dropped.open();
      await second.sees("agent: One, two.");
      const earlier = ["A", "B", "C", "D"].flatMap((text) => [`user: ${text}`, `agent: ${text}!`]);
      expect(second.lines()).toEqual([...earlier, "user: Count", "agent: One, two."]);
      expect((await w.histories({ workflowId })).length).toBeGreaterThan(1);
    },
  );

  test("users are kept apart, and approve only what the policy allows", async ({ world, defer, expect }) => {
    const [w, issuer] = await Promise.all([world({ model: shop }), startIssuer(defer)]);
    await spawnSurvivor(w, { config });
    const web = await serveGateway(defer, {
      client: w.client,
      auth: { ...issuer.auth, forwardToken: false },
      isApprover: ({ id }) => id === "boss",
      mayApprove: ({ isOwner, request }) => !isOwner || (request.input as { amount: number }).amount <= 20,
      limits: { streamsPerUser: 1 },
    });
    const as = async (user: string) =>
      editorAt(defer, web.url, { protocols: ["acp", `bearer.${await issuer.token(user)}`] });
    const [ann, bob] = [await as("ann"), await as("bob")];

    // With one stream, each session takes the place of the last.
    const [small, large] = [await ann.newSession(), await ann.newSession()];
    const replying = ann.prompt(small, "Refund c 20");
    (await ann.nextQuestion()).choose("allow");
    await replying;
    const waiting = ann.prompt(large, "Refund d 21");
    const { _meta } = await ann.until(() => ann.updates.find((each) => JSON.stringify(each).includes("someone else")));
    await expect(ann.prompt(small, "Hi")).rejects.toMatchObject({ data: { code: "too_many_streams" } });
    await expect(bob.load(large)).rejects.toMatchObject({ code: -32002 });
    await bob.cancel(large);
    expect(await bob.agent.request("session/list", {})).toEqual({ sessions: [] });
    const { workflowId } = (await web.as(await issuer.token("ann")).get(at(large))).body;
    await w.client.conversationOf(workflowId).approve(String(_meta!.requestId), { by: "boss" });
    await waiting;
    await ann.prompt(small, "Hi");
    expect(ann.questions).toEqual([]);
    const said = ann.updates.filter(({ sessionUpdate }) => sessionUpdate.endsWith("_chunk"));
    expect(said.map(({ content }) => content.text).join("")).toBe("Done.Done.Hello.");
    await expect
      .poll(async () => (await ann.agent.request("session/list", { cwd: "/project" })).sessions)
      .toContainEqual(expect.objectContaining({ sessionId: small, title: "Refund c 20", cwd: "/project" }));
  });

  test("a socket is under the gateway's checks and limits", async ({ world, defer, expect }) => {
    const [{ client }, issuer] = await Promise.all([world(), startIssuer(defer)]);
    const serve = (options: Partial<GatewayOptions>) => serveGateway(defer, { client, ...options });
    const open = async (url: string, headers = {}) => (await bareSocket(defer, socketUrl(url), headers)) as WebSocket;
    const closeCode = async (socket: WebSocket) => (await once(socket, "close"))[0];
    const replyTo = async (socket: WebSocket, text: string) => {
      socket.send(text);
      return JSON.parse(String((await once(socket, "message"))[0]));
    };
    const bearer = async () => ({ authorization: `Bearer ${await issuer.token("ann")}` });

    const secured = await serve({ auth: issuer.auth, cors: ["https://app.example"], limits: { streamsPerUser: 1 } });
    expect(await open(secured.url)).toBe(401);
    expect(await bareSocket(defer, `${socketUrl(secured.url)}?token=${await issuer.token("ann")}`)).toBe(401);
    expect(await open(secured.url, { ...(await bearer()), origin: "https://other.example" })).toBe(403);
    expect(await bareSocket(defer, socketUrl(secured.url, "other"), await bearer())).toBe(404);
    expect(await open(secured.url, { ...(await bearer()), origin: "https://app.example" })).toHaveProperty(
      "readyState",
      1,
    );
    expect(await open(secured.url, await bearer())).toBe(429);
    const brief = await serve({ auth: () => ({ id: "ann", expiresAt: new Date(Date.now() + 50) }) });
    expect(await closeCode(await open(brief.url))).toBe(4401);

    const sessions = new Set(["idle", "busy", "stream"]);
    const auth = ({ headers }: Request) => (sessions.has(headers.get("cookie")!) ? { id: "ann" } : undefined);
    const [often, seldom] = [
      await serve({ auth, limits: { keepAlive: "50ms" } }),
      await serve({ auth, limits: { keepAlive: "1h" } }),
    ];
    const [idle, busy] = [await open(often.url, { cookie: "idle" }), await open(seldom.url, { cookie: "busy" })];
    const stream = await often.follow(at(newId(), "/events"), { cookie: "stream" });
    sessions.clear();
    const replies: unknown[] = [];
    busy.on("message", (data) => replies.push(data)).send(INITIALIZE);
    const endings = await Promise.all([closeCode(idle), closeCode(busy), stream.until("end")]);
    expect([endings, replies]).toMatchObject([[4401, 4401, { code: "token_expired" }], []]);

    const local = await serve({ limits: { bodyBytes: 2000 } });
    expect(await open(local.url, { origin: "https://other.example" })).toBe(403);
    expect((await local.get("/agents/agent/acp")).status).toBe(400);
    const [large, binary, last] = [await open(local.url), await open(local.url), await open(local.url)];
    large.send("x".repeat(2001));
    binary.send(Buffer.from("{}"));
    expect(await Promise.all([large, binary].map(closeCode))).toEqual([1009, 1003]);
    for (const [text, code] of [
      ["{", -32700],
      ["[".repeat(200), -32700],
      ["[]", -32600],
      ["null", -32600],
    ] as const) {
      expect((await replyTo(last, text)).error.code).toBe(code);
    }
    local.gateway.close();
    expect(await closeCode(last)).toBe(1001);

    const tight = await serve({ limits: { requestsPerMinute: 2, streams: 1 } });
    const hasty = await open(tight.url);
    expect(await open(tight.url)).toBe(429);
    expect(await replyTo(hasty, INITIALIZE)).toMatchObject({ id: 7, error: { data: { code: "rate_limited" } } });
    for (let count = 0; count < 110; count++) hasty.send(INITIALIZE);
    expect(await closeCode(hasty)).toBe(4429);

    const impatient = await serve({ limits: { keepAlive: "20ms", stall: "200ms" } });
    const dropped = new Promise((done) => impatient.server.on("connection", (socket) => socket.on("close", done)));
    (await open(impatient.url)).pause();
    await dropped;
    expect([secured, often, seldom, local, tight, impatient].flatMap(({ errors }) => errors)).toEqual([]);
  });

  test("a server with an upgrade listener of its own hands sockets on", async ({ world, defer, expect }) => {
    const gateway = createGateway({ client: (await world()).client, agents: ["agent"], basePath: "/chat" });
    const url = `${await listening(defer, createServer().on("upgrade", gateway.upgrade))}/chat`;
    expect(await (await editorAt(defer, url)).newSession()).toMatch(/^\w+-\w+$/);
    expect(await bareSocket(defer, socketUrl(url, "other"))).toBe(404);
  });

  test("a socket outlasts its server's HTTP timeouts, and only a prompt may be large", async ({
    world,
    defer,
    expect,
  }) => {
    const gateway = createGateway({
      client: (await world()).client,
      agents: ["agent"],
      limits: { keepAlive: "100ms" },
    });
    const server = createServer({ connectionsCheckingInterval: 20 }, gateway.listener);
    const socket = (await bareSocket(defer, socketUrl(await listening(defer, server)))) as WebSocket;
    const closed = once(socket, "close");
    Object.assign(server, { headersTimeout: 1, requestTimeout: 1 });
    for (let count = 0; count < 3; count++) await Promise.race([once(socket, "ping"), closed]);
    const frameOf = (method: string) => JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: "x".repeat(2e6) });
    socket.send(frameOf("session/prompt"));
    expect(JSON.parse(String((await Promise.race([once(socket, "message"), closed]))[0]))).toMatchObject({ id: 1 });
    socket.send(frameOf("initialize"));
    expect((await closed)[0]).toBe(1009);
  });

  test("an approval outlives its socket, its gateway and its worker", async ({ world, defer, expect }) => {
    const [w, points] = await Promise.all([world({ model: shop }), startPoints()]);
    defer(points.close);
    const worker = await spawnWorker(w, { config, env: points.env, defer });
    const first = await serveGateway(defer, { client: await w.addClient() });
    const before = await editorAt(defer, first.url);
    const id = await before.newSession();
    const lost = expect(before.prompt(id, "Refund e 5", "m1")).rejects.toThrow();
    await before.nextQuestion();
    first.server.closeAllConnections();
    first.gateway.close();
    await lost;

    const second = await serveGateway(defer, { client: w.client });
    const after = await editorAt(defer, second.url);
    await after.load(id);
    expect(after.lines()).toEqual(["user: Refund e 5", "refund: pending"]);
    const again = await after.nextQuestion();
    await worker.kill();
    again.choose("allow");
    const replying = after.prompt(id, "Refund e 5", "m1");
    await spawnSurvivor(w, { config, env: points.env });
    expect((await replying).stopReason).toBe("end_turn");
    expect(after.lines()).toEqual(["user: Refund e 5", "refund: completed", "agent: Done."]);
    expect([points.count("e"), w.mock.requests.length]).toEqual([1, 2]);
    expect([...first.errors, ...second.errors]).toEqual([]);
  });

  test("outlast acp writes only protocol, whatever the config prints", async ({ world, defer, expect }) => {
    const w = await world({ model: shop });
    await spawnSurvivor(w, { config });
    const cli = projectOf(w);
    cli.write({
      "outlast.config.mjs": `import { writeSync } from "node:fs";
        console.log("Loading.");
        writeSync(1, "Loaded.\\n");
        export default { agents: {} };`,
    });
    const theirs = newId();
    await w.client.conversation("agent", theirs, { actor: { id: "bob" } }).send("Hi");
    const { child, finished } = cli.start(["acp", "agent", "--actor", "ann"]);
    const output = Readable.toWeb(child.stdout.pipe(new PassThrough())) as ReadableStream<Uint8Array>;
    const editor = await editorOn(defer, ndJsonStream(Writable.toWeb(child.stdin), output));
    const id = await editor.newSession();
    const replying = editor.prompt(id, "Refund f 5");
    (await editor.nextQuestion()).choose("allow");
    await replying;
    expect(editor.lines()).toEqual(["refund: completed", "agent: Done."]);
    const transcript = await w.client.conversation("agent", id).transcript();
    expect(transcript).toContainEqual(expect.objectContaining({ verdict: "approved", by: "ann" }));
    await expect(editor.load(theirs)).rejects.toMatchObject({ code: -32002 });
    await expect
      .poll(async () => (await editor.agent.request("session/list", {})).sessions)
      .toMatchObject([{ sessionId: id }]);
    child.stdin.end();
    const { code, stdout, stderr } = await finished;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "Loading.\nLoaded.\n" });
    for (const line of stdout.trim().split("\n")) expect(JSON.parse(line).jsonrpc).toBe("2.0");
  });
});
