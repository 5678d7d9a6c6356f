import { randomUUID } from "node:crypto";
import { request as httpRequest } from "node:http";
import { UrlElicitationRequiredError } from "@modelcontextprotocol/sdk/types.js";
import { agentTool } from "outlast";
import type { Conversation } from "outlast/client";
import { expect, vi } from "vitest";
import { formProblems } from "../../core/journal/form.ts";
import { examineServers } from "../../doctor/mcp.ts";
import { freePort, projectOf } from "../support/cli.ts";
import { gate, next, ofType, turnError } from "../support/events.ts";
import { onClaude, test } from "../support/harness.ts";
import { resetBefore } from "../support/history.ts";
import { TEST_ALL } from "../support/long.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { asking, FORM, listen, startLegacyServer, startModernServer } from "./asking-servers.ts";
import { REDIRECT, startProtected } from "./oauth-support.ts";
import { calls, obedient, outcomes, READ, said, startServer, warningsOf } from "./support.ts";

type Chat = Conversation<any>;
const AISLE = { action: "accept", content: { bags: 1, seat: "aisle" } };
const by = "ada";

const asked = async (chat: Chat, message?: string) =>
  (await next(chat, "request_opened", ({ request }) => !message || (request.input as any).message === message)).request;
const finished = (chat: Chat) => next(chat, "call_finished");
/** Asks on the open connection, and returns the reply. `related: false` leaves out which call asks. */
const held = async ({ related = true, message = "Seat?", timeout }: any, { server, requestId }: any) => {
  const options = { relatedRequestId: related ? requestId : undefined, timeout };
  return said(JSON.stringify(await server.elicitInput(asking(message).params, options)));
};

test("a server's question is a request that the owner answers", { timeout: 90_000 }, async ({ world, defer }) => {
  const modern = await startModernServer(defer);
  const slow = gate();
  let hasLinked = false;
  const legacy = await startServer(defer, {
    held: { run: held },
    brief: { run: held },
    timed: { run: held },
    slow: { ...READ, run: () => slow.opened.then(() => said("Slow.")) },
    linked: {
      run({ url }) {
        if (hasLinked && url.startsWith("https:")) return said("Linked.");
        throw new UrlElicitationRequiredError([{ mode: "url", message: "Link it", url, elicitationId: "1" }]);
      },
    },
  });
  const { addWorker, newChat, client, model, temporal } = await world({
    model: (request) =>
      request.text === "Book" && request.step === 0 ? JSON.parse(calls(["book", { job: "sub" }])) : obedient(request),
  });
  const mcp = {
    modern: { url: modern.url, listTimeout: "60s" },
    legacy: {
      url: legacy.url,
      listTimeout: "60s",
      tools: { timed: { timeout: "4s" }, brief: { requestTimeout: "200ms" } },
    },
  } as const;
  const agents = { booker: { model: model(), mcp } };
  const tools = { booker: agentTool("booker", { description: "Books." }) };
  await addWorker({ agent: { mcp, tools }, config: { agents } });
  const begin = async (...wanted: Parameters<typeof calls>) => {
    const chat = newChat({ actor: { id: randomUUID() } });
    await chat.send(calls(...wanted));
    return chat;
  };

  const cases = {
    async overRounds() {
      const chat = await begin(["book", { job: "rounds" }]);
      const seat = await asked(chat);
      expect(seat).toMatchObject({
        kind: "elicitation",
        tool: "book",
        input: { server: "modern", mode: "form", schema: FORM },
      });
      await expect(chat.resolve(seat.id, { bags: 9 })).rejects.toThrow(
        "seat: it is required. bags: expected at most 3.",
      );
      await chat.resolve(seat.id, { seat: "aisle" });
      const pay = await asked(chat, "Pay");
      expect(pay.input).toMatchObject({ mode: "url", url: "https://pay.example/1" });
      await chat.resolve(pay.id, true);
      expect((await finished(chat)).result).toBe('{"bags":1,"seat":"aisle"} {"pay":{"action":"accept"}}');
      expect(modern.rounds.filter(({ job }) => job === "rounds")).toHaveLength(3);
    },
    async declined() {
      if (!TEST_ALL) return;
      const chat = await begin(["book", { job: "declined" }]);
      await chat.deny((await asked(chat)).id, { by });
      expect((await finished(chat)).result).toBe('1 {"seat":{"action":"decline"}}');
    },
    async cancelled() {
      const chat = await begin(["book", { job: "cancelled" }]);
      await asked(chat);
      await chat.cancel();
      expect((await finished(chat)).status).toBe("cancelled");
      expect([await chat.requests(), modern.rounds.filter(({ job }) => job === "cancelled").length]).toEqual([[], 1]);
    },
    async afterReset() {
      const chat = await begin(["book", { job: "reset" }]);
      await asked(chat);
      await resetBefore(temporal, chat.workflowId, "book");
      const kinds = async () => (await chat.requests()).map(({ kind }) => kind).sort();
      await expect.poll(kinds, { timeout: 60_000 }).toContain("approval");
      expect(modern.rounds.filter(({ job }) => job === "reset")).toHaveLength(1);
    },
    async inSubAgent() {
      if (!TEST_ALL) return;
      const chat = await begin(["booker", { task: "Book" }]);
      const request = await asked(chat);
      expect(request.agent).toBe("booker");
      await chat.deny(request.id, { by });
      await finished(chat);
      expect(modern.rounds.findLast(({ job }) => job === "sub")!.responses).toEqual({ seat: { action: "decline" } });
    },
    async withNobodyThere() {
      const answer = await client.run("agent", calls(["book", { job: "alone" }], "held"));
      expect(answer.calls.map(({ status }: any) => status)).toEqual(["ok", "ok"]);
      expect(modern.rounds.findLast(({ job }) => job === "alone")!.responses).toEqual({ seat: { action: "decline" } });
    },
    async onConnectionPastTheTimeout() {
      if (!TEST_ALL) return;
      const chat = await begin("timed");
      const { id } = await asked(chat);
      // A question that its server takes back after 4.2 s shows that the first has outlasted its tool's timeout.
      const other = await begin(["held", { timeout: 4200 }]);
      expect((await next(other, "request_answered")).verdict).toBe("cancelled");
      await chat.resolve(id, { seat: "aisle" });
      expect(JSON.parse((await finished(chat)).result as string)).toEqual(AISLE);
    },
    async expired() {
      const chat = await begin("brief");
      expect((await finished(chat)).result).toBe('{"action":"cancel"}');
      expect(ofType(await chat.transcript(), "request_answered")).toMatchObject([{ verdict: "expired" }]);
    },
    async fromNoNamedCall() {
      if (!TEST_ALL) return;
      const actor = { actor: { id: randomUUID() } };
      const [busy, chat] = [newChat(actor), newChat(actor)];
      await busy.send(calls("slow"));
      await expect.poll(() => legacy.ran.some(({ tool }) => tool === "slow"), { timeout: 30_000 }).toBe(true);
      await chat.send(calls(["brief", { related: false, message: "Mine?" }]));
      await expect.poll(() => legacy.ran.some(({ input }) => input.message), { timeout: 30_000 }).toBe(true);
      slow.open();
      await asked(chat, "Mine?");
      await finished(busy);
      expect(ofType(await busy.transcript(), "request_opened")).toEqual([]);
    },
    async linkFirst() {
      if (!TEST_ALL) return;
      const chat = await begin(["linked", { url: "https://bank.example/link" }]);
      const { id } = await asked(chat, "Link it");
      hasLinked = true;
      await chat.resolve(id, null);
      expect((await finished(chat)).result).toBe("Linked.");
      const [script] = await outcomes(chat, ["linked", { url: "javascript:alert(1)" }]);
      expect(script!.error!.message).toContain("open a link first");
      expect(ofType(await chat.transcript(), "request_opened")).toHaveLength(1);
    },
  };
  await Promise.all(Object.values(cases).map((run) => run()));
});

test.runIf(TEST_ALL)("a call goes on from its open question after a rollover", async ({ start, defer }) => {
  const modern = await startModernServer(defer);
  const { chat, histories } = await start({
    agent: { mcp: { modern: { url: modern.url } } },
    model: obedient,
    config: { rolloverEvents: 40 },
  });
  await chat.send(calls(["book", { job: "a" }]));
  await chat.resolve((await asked(chat)).id, { seat: "aisle" });
  const { id } = await asked(chat, "Pay");
  await expect.poll(async () => (await histories()).length, { timeout: 30_000 }).toBeGreaterThan(1);
  await chat.resolve(id, true);
  expect([(await finished(chat)).status, modern.rounds.length]).toEqual(["ok", 3]);
});

test("a task is followed to its end, in both generations", { timeout: 90_000 }, async ({ world, defer }) => {
  const servers = { modern: await startModernServer(defer), legacy: await startLegacyServer(defer) };
  const { modern, legacy } = servers;
  const { newChat, client, model, addWorker } = await world({ model: obedient });
  const mcpWith = (render: object) => ({
    modern: { url: modern.url, tools: { render } },
    legacy: { url: legacy.url, tools: { render } },
  });
  await addWorker({
    agent: { mcp: mcpWith({}) },
    config: {
      agents: {
        brief: { model: model(), mcp: mcpWith({ timeout: "1500ms" }) },
        patient: { model: model(), mcp: mcpWith({ background: { after: "100ms" } }) },
      },
    },
  });

  const run = async ([name, server]: [string, typeof modern | typeof legacy]) => {
    const begin = async (job: string, { chat = newChat(), ...more }: { chat?: Chat; ttlMs?: number } = {}) => {
      const turn = await chat.send(calls([`${name}_render`, { job, ...more }]));
      return { chat, turn, job: await server.job(job) };
    };
    const cases = {
      async asks() {
        const { chat, turn, job } = await begin("asks");
        await job.progress("Half way");
        await next(turn, "call_progress", ({ text }) => text === "Half way");
        const reply = job.ask("Seat?");
        await chat.resolve((await asked(chat)).id, { seat: "aisle" });
        expect(await reply).toMatchObject(AISLE);
        await job.finish("Rendered.");
        expect(await finished(chat)).toMatchObject({ status: "ok", result: "Rendered." });
        expect((await finished(chat)).failures).toBeUndefined();
      },
      async inBackground() {
        if (!TEST_ALL) return;
        const { chat, turn, job } = await begin("background", { chat: client.conversation("patient", randomUUID()) });
        await turn.answer();
        await job.finish("Rendered.");
        expect(await finished(chat)).toMatchObject({ status: "ok", result: "Rendered." });
      },
      async fails() {
        if (!TEST_ALL) return;
        const { chat, job } = await begin("fails");
        await job.fail("Out of ink.");
        expect((await finished(chat)).error!.message).toContain("Out of ink.");
      },
      async isCancelled() {
        const { chat, turn, job } = await begin("cancelled");
        await chat.cancel();
        expect((await turnError(turn.answer())).reason).toBe("cancelled");
        expect([(await finished(chat)).status, await job.status()]).toEqual(["cancelled", "cancelled"]);
      },
      async expires() {
        if (!TEST_ALL) return;
        const { chat } = await begin("expires", { ttlMs: 100 });
        expect(await finished(chat)).toMatchObject({
          status: "unknown",
          error: { message: expect.stringContaining("no longer has the task") },
        });
      },
      async takesTooLong() {
        if (!TEST_ALL) return;
        const { chat, job } = await begin("late", { chat: client.conversation("brief", randomUUID()) });
        expect([(await finished(chat)).error!.kind, await job.status()]).toEqual(["timeout", "cancelled"]);
      },
    };
    await Promise.all(Object.values(cases).map((each) => each()));
    for (const job of ["asks", "cancelled", ...(TEST_ALL ? ["fails", "expires", "late", "background"] : [])])
      expect(server.starts(job)).toBe(1);
  };
  await Promise.all(Object.entries(servers).map(run));
});

test.runIf(TEST_ALL)(
  "questions and tasks outlast a killed worker where the protocol allows it",
  { timeout: 120_000 },
  async ({ world, defer }) => {
    const [modern, legacy] = [await startModernServer(defer), await startLegacyServer(defer)];
    const asks = await startServer(defer, { held_write: { run: held }, held_read: { ...READ, run: held } });
    const opened = await world({ model: obedient });
    const env = { MODERN_URL: modern.url, LEGACY_URL: legacy.url, ASKING_URL: asks.url };
    const config = new URL("tasks.config.mjs", import.meta.url);
    const worker = await spawnWorker(opened, { config, env, defer });
    const begin = async (tool: string, job = tool) => {
      const chat = opened.newChat();
      await chat.send(calls([tool, { job }]));
      return chat;
    };
    const [book, write, read, goesOn, waits, stopped] = await Promise.all([
      begin("book"),
      begin("held_write"),
      begin("held_read"),
      begin("modern_render"),
      begin("legacy_render"),
      begin("legacy_render", "stopped"),
    ]);
    const jobs = await Promise.all([modern.job("modern_render"), legacy.job("legacy_render"), legacy.job("stopped")]);
    const reply = jobs[1].ask("Seat?");
    await Promise.all([jobs[0].progress("Begun"), jobs[2].progress("Begun")]);
    await Promise.all([next(goesOn, "call_progress"), next(stopped, "call_progress")]);
    const requests = await Promise.all([book, read, waits, write].map((chat) => asked(chat)));

    await worker.kill();
    await jobs[0].finish("Rendered.");
    const cancelling = stopped.cancel();
    await spawnSurvivor(opened, { config, env });
    await Promise.all([
      cancelling,
      ...[book, read, waits].map((chat, index) => chat.resolve(requests[index]!.id, { seat: "aisle" })),
    ]);
    await book.resolve((await asked(book, "Pay")).id, true);
    expect(await reply).toMatchObject(AISLE);
    await jobs[1].finish("Rendered.");

    const ends = await Promise.all([book, write, read, goesOn, waits, stopped].map(finished));
    expect(ends.map(({ status }) => status)).toEqual(["ok", "unknown", "ok", "ok", "ok", "cancelled"]);
    expect([await jobs[2].status(), modern.starts("modern_render"), legacy.starts("legacy_render")]).toEqual([
      "cancelled",
      1,
      1,
    ]);
    expect(asks.ran.map(({ tool }) => tool).sort()).toEqual(["held_read", "held_read", "held_write"]);
    expect(ofType(await read.transcript(), "request_opened")).toHaveLength(1);
    expect((await write.requests()).filter(({ kind }) => kind === "elicitation")).toEqual([]);
    // A server would mix up the answers to two requests of a session that had the same id.
    expect(new Set(legacy.requestIds).size).toBe(legacy.requestIds.length);
  },
);

test("the model reads only what a result of its conversation has linked to", async ({ start, defer }) => {
  const modern = await startModernServer(defer);
  const { chat, newChat, mock } = await start({ agent: { mcp: { modern: { url: modern.url } } }, model: obedient });
  const read = (uri: string): [string, unknown] => ["outlast_read_resource", { uri }];
  await outcomes(chat, "find");
  expect(mock.requests.map(({ tools }) => tools.includes("outlast_read_resource"))).toEqual([false, true]);

  const [text, file, unlinked, huge] = await outcomes(
    chat,
    ...["a", "csv", "b", "huge"].map((name) => read(`note://${name}`)),
  );
  expect(text!.result).toEqual({ uri: "note://a", text: "Alpha" });
  expect(file!.attachments).toMatchObject([{ mediaType: "text/csv" }]);
  expect(unlinked!.error!.message).toContain("No result in this conversation links to that uri");
  expect(huge!.error!.message).toContain("The resource has over 10 MB");
  expect((await outcomes(newChat(), read("note://a")))[0]!.status).toBe("error");
  expect(modern.reads.sort()).toEqual(["note://a", "note://csv", "note://huge"]);
});

test.runIf(TEST_ALL)("outlast chat asks a server's form, and again for a wrong value", async ({ start, defer }) => {
  const server = await startServer(defer, { held: { run: held } });
  const world = await start({ agent: { mcp: { s: { url: server.url } } }, model: obedient });
  const stdin = `${calls("held")}\ny\nroof\naisle\n\n`;
  const { stdout, stderr } = await projectOf(world).run(["chat", "agent"], { stdin });
  expect(stdout + stderr).toContain('Try again: expected one of "aisle", "window".');
  expect(world.mock.requests[1]!.results[0]!.content).toEqual(AISLE);
});

test.runIf(TEST_ALL)("an MCP tool's call can be undone", async ({ start, defer }) => {
  const server = await startServer(defer, { reserve: { run: () => said("R-1") } });
  const undone: unknown[] = [];
  const tools = { reserve: { undo: (input: unknown, result: unknown) => void undone.push([input, result]) } };
  const { chat } = await start({ agent: { mcp: { s: { url: server.url, tools } } }, model: obedient });
  await outcomes(chat, ["reserve", { seat: "A" }]);
  await outcomes(chat, "outlast_undo");
  expect(undone).toEqual([[{ seat: "A" }, "R-1"]]);
});

test("doctor checks each server, and names the fix for each failure", async ({ defer }) => {
  const [modern, sound] = [await startModernServer(defer), await startServer(defer, { look: READ })];
  const notes = await startProtected(defer);
  const answering = (status: number) => listen(defer, (_, response) => void response.writeHead(status).end());
  const [guarded, missing, down] = [await answering(401), await answering(404), `http://127.0.0.1:${await freePort()}`];
  const mcp = {
    modern: { url: modern.url },
    misspelt: { url: sound.url, hide: ["lok"] },
    personal: { url: guarded, auth: "actor" },
    signsIn: { url: notes.url, oauth: { redirectUrl: REDIRECT } },
    otherIssuer: { url: notes.url, oauth: { redirectUrl: REDIRECT, issuer: "https://other.invalid" } },
    guarded: { url: guarded },
    missing: { url: missing },
    down: { url: down },
    exits: { command: process.execPath, args: ["-e", "console.error('No API key.')"] },
  } as const;
  const findings = await examineServers({ a: onClaude({ mcp }) });
  expect(findings.map(({ status, detail }) => `${status} ${detail}`)).toEqual([
    "ok lists 3 tools, over protocol 2026-07-28",
    expect.stringMatching(/^failed .*hide names "lok", but its tools are: look/),
    expect.stringMatching(/^info .*wants the actor's token/),
    `info answers, and wants a token from ${notes.issuer}. Its tools were not listed.`,
    expect.stringMatching(/^failed .*other than `oauth.issuer`/),
    expect.stringMatching(/^failed HTTP 401.*set `oauth`/),
    expect.stringMatching(/^failed HTTP 404.*ends in \/mcp/),
    expect.stringMatching(/^failed .*Check that it runs/),
    expect.stringMatching(/^failed .*No API key.*command, args, cwd and env/),
  ]);
  expect(sound.ran).toEqual([]);
});

test("requests follow the proxy variables, in either case", async ({ start, defer }) => {
  const server = await startServer(defer, { look: READ });
  const seen: string[] = [];
  const proxy = await listen(defer, (request, response) => {
    if (!request.url!.startsWith(server.url)) return void response.writeHead(403).end();
    seen.push(request.headers["proxy-authorization"] ?? "");
    const onward = httpRequest(request.url!, { method: request.method, headers: request.headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const { newChat } = await start({ agent: { mcp: { s: { url: server.url } } }, model: obedient });
  defer(() => vi.unstubAllEnvs());
  const through = async (env: Record<string, string>) => {
    for (const name of ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((each) => [each, each.toLowerCase()]))
      vi.stubEnv(name, env[name] ?? "");
    // Each actor has a connection of its own, which reads the variables as it opens.
    const chat = newChat({ actor: { id: randomUUID() } });
    await chat.ask("Hello");
    return [[...new Set(seen.splice(0))], await warningsOf(chat)];
  };
  expect(await through({ HTTP_PROXY: proxy, no_proxy: "example.com, 127.0.0.1" })).toEqual([[], []]);
  expect(await through({ HTTPS_PROXY: proxy })).toEqual([[], []]);
  expect(await through({ HTTP_PROXY: "ftp://ada:secret@127.0.0.1" })).toEqual([
    [],
    [expect.stringMatching(/^(?!.*secret).*HTTP_PROXY is not/)],
  ]);
  expect((await through({ http_proxy: proxy.replace("http://", "ada:pw@") }))[0]).toEqual([`Basic ${btoa("ada:pw")}`]);
  expect((await through({ HTTP_PROXY: proxy }))[0]).toContain("");
});

test.for([
  [{ type: "string", format: "email" }, "ada", "expected the format email"],
  [{ type: "string", format: "date" }, "2030-02-30", "expected the format date"],
  [{ type: "string", format: "date-time" }, "2030-02-03T09:00:00+01:00", undefined],
  [{ type: "string", maxLength: 1 }, "😀", undefined],
  [{ type: "string", oneOf: [{ const: "a", title: "A" }] }, "A", 'expected one of "a"'],
  [{ type: "integer" }, 1.5, "expected a whole number"],
  [{ type: "number" }, "1", "expected a number"],
  [{ type: "boolean" }, "yes", "expected true or false"],
  [{ type: "array", items: { anyOf: [{ const: "a" }] } }, ["b"], 'expected a list of "a"'],
  [{ type: "array", items: { enum: ["a"] }, minItems: 1 }, [], "expected at least 1 items"],
] as [any, any, string | undefined][])("a form's field %j checks %j", ([field, value, problem]) => {
  const problems = formProblems({ properties: { field } }, { field: value });
  expect(problems).toEqual(problem ? [expect.stringContaining(problem)] : []);
});
