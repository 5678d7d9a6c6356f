import { CreateMessageResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { asyncLocalStorage } from "@temporalio/activity";
import { defineTool } from "outlast";
import { describe, vi } from "vitest";
import { gate, next, turnError, untilAbort } from "../support/events.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { activityTypes, scheduledIn } from "../support/history.ts";
import { calls, obedient, outcomes, READ, said, shownTool, startServer, warningsOf } from "./support.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const defaults = { retry: QUICK_RETRY };
const own = defineTool({ description: "Ours.", input: { type: "object" }, effect: "read", run: () => "ours" });
/** Long enough for a busy machine, where a test is not about this timeout. */
const listTimeout = "40s";

describe("an MCP server", () => {
  test("may take over 60 s for a call, under a longer timeout", async ({ start, defer, expect }) => {
    // The MCP SDK's own limit is a timer of 60 s. Each timer of the call is noted, so that the test can skip ahead.
    const timers: { ms: number; fire: () => void }[] = [];
    const realTimeout = setTimeout;
    const spy = vi.spyOn(globalThis, "setTimeout").mockImplementation((fire, ms = 0, ...rest) => {
      if (asyncLocalStorage.getStore()?.info.activityType === "slow") timers.push({ ms, fire });
      return realTimeout(fire, ms, ...rest);
    });
    defer(() => spy.mockRestore());
    const run = () => {
      for (const { ms, fire } of timers) if (ms > 45_000 && ms < 90_000) fire();
      return said("At last.");
    };
    const { url, ran } = await startServer(defer, { slow: { run } });
    const mcp = { s: { url, listTimeout, tools: { slow: { timeout: "2m" } } } } as const;
    const { chat } = await start({ agent: { mcp }, model: obedient });

    expect(await outcomes(chat, "slow")).toMatchObject([{ status: "ok", result: "At last." }]);
    expect(ran).toHaveLength(1);
    expect(timers.map(({ ms }) => ms)).toContain(120_000);
  });

  describe("lists its tools", () => {
    test("through all pages, and a bad one costs only itself", async ({ start, defer, expect }) => {
      const long = "x".repeat(100);
      const either = { a: { type: "string" }, b: { type: "string" } };
      const server = await startServer(
        defer,
        {
          "crm.find": { run: () => said("dotted") },
          crm_find: { description: undefined, run: () => said("plain") },
          [long]: { run: () => said("long") },
          "with space": {},
          "outlast.model": {},
          either: {
            inputSchema: { type: "object", properties: either, anyOf: [{ required: ["a"] }, { required: ["b"] }] },
          },
          remote_ref: { inputSchema: { type: "object", properties: { a: { $ref: "https://example.invalid/a" } } } },
          not_object: { inputSchema: { type: "string" } },
          no_schema: { inputSchema: undefined },
          huge: { description: "word ".repeat(50_000) },
          nameless: { name: 7 },
        },
        { pageSize: 3 },
      );
      const { chat, mock, histories } = await start({ agent: { mcp: { s: { url: server.url } } }, model: obedient });
      const results = await outcomes(chat, "crm.find", "crm_find", long, "s_outlast.model", "either", [
        "either",
        { b: "" },
      ]);

      expect(results.map(({ result, status }) => result ?? status)).toEqual([
        "dotted",
        "plain",
        "long",
        "ok",
        "invalid",
        "ok",
      ]);
      expect(mock.requests[0]!.tools).toHaveLength(6);
      expect(mock.requests[0]!.tools).toContain("s_with_space");
      expect(activityTypes(await histories())).toEqual(expect.arrayContaining(["crm.find", "crm_find", long]));
      await chat.ask("Again");
      expect(await warningsOf(chat)).toEqual([
        expect.stringMatching(/"no_schema" of MCP server "s" is left out: it has no input schema/),
        expect.stringMatching(/"not_object".*arguments are an object/),
        expect.stringMatching(/"remote_ref".*does not compile/),
        expect.stringMatching(/192 KB.*huge/),
      ]);
      expect(server.count("tools/list")).toBe(4);
    });

    test("for each actor, again when it says that they changed or the list is old", async ({
      start,
      defer,
      expect,
    }) => {
      const grow = async (_: unknown, { sendNotification }: any) => {
        a.tools.added = {};
        await sendNotification({ method: "notifications/tools/list_changed" });
      };
      const [a, b] = [await startServer(defer, { grow: { run: grow } }), await startServer(defer, { other: {} })];
      const mcp = { a: { url: a.url }, b: { url: b.url, listCache: "1ms" } } as const;
      const { chat, newChat, mock } = await start({ agent: { mcp }, model: obedient });
      await chat.ask("Hello");
      await chat.ask(calls("grow"));
      expect([a.count("tools/list"), b.count("tools/list")]).toEqual([1, 2]);

      await chat.ask("And now?");
      expect(mock.requests.at(-1)!.tools).toEqual(["added", "grow", "other"]);
      await newChat({ actor: { id: "another" } }).ask("Hello");
      expect([a.count("tools/list"), a.count("initialize")]).toEqual([3, 2]);
    });

    test("or is left out of that turn, if it is down, hangs or never ends", async ({ start, defer, expect }) => {
      const down = await startServer(defer, { back: {} });
      const hung = await startServer(defer, { never: {} });
      const endless = await startServer(defer, { a: { description: "x".repeat(9_000_000) } });
      down.stop();
      hung.intercept = ({ method }) => method === "tools/list";
      const mcp = {
        down: { url: down.url },
        hung: { url: hung.url, listTimeout: "300ms" },
        endless: { url: endless.url, listTimeout },
      } as const;
      const { chat, mock } = await start({ agent: { mcp, tools: { own } }, model: obedient });

      const turn = await chat.send(calls("own"));
      expect((await next(turn, "warning")).message).toMatch(/"down" is left out of this turn.*ECONNREFUSED/);
      const answer = await turn.answer();
      expect(answer.calls).toMatchObject([{ status: "ok" }]);
      expect(answer.warnings!.slice(1)).toEqual([
        expect.stringMatching(/"hung".*within 300ms/),
        expect.stringMatching(/"endless".*do not end/),
      ]);
      expect(mock.requests[0]).toMatchObject({
        tools: ["own"],
        system: expect.stringContaining("down, hung, endless"),
      });

      await down.resume();
      delete endless.tools.a;
      expect(await outcomes(chat, "back")).toMatchObject([{ status: "ok" }]);
    });

    test("or fails the turn, if it is required", async ({ start, defer, expect }) => {
      const server = await startServer(defer, { back: {} });
      server.stop();
      const { chat, mock } = await start({ agent: { mcp: { s: { url: server.url, required: true } } } });
      const error = await turnError(chat.ask("Hello"));

      expect(error).toMatchObject({
        reason: "agent_failed",
        message: expect.stringMatching(/"s" is required.*ECONNREFUSED/),
      });
      expect(mock.requests).toEqual([]);
      await server.resume();
      expect((await chat.ask("Hello")).text).toBe("Done.");
    });

    test("under names that stay put while a rival is down", async ({ start, defer, expect }) => {
      const a = await startServer(defer, {
        search: { run: () => said("a") },
        own: {},
        b_search: { run: () => said("a2") },
      });
      const b = await startServer(defer, { search: { run: () => said("b") } });
      const mcp = { a: { url: a.url, listCache: "1ms" }, b: { url: b.url, listCache: "1ms" } } as const;
      const { chat, mock } = await start({ agent: { mcp, tools: { own } }, model: obedient });
      await chat.ask("Hello");
      const names = mock.requests[0]!.tools;
      expect(names).toEqual(["own", "b_search", "a_own", "a_search", expect.stringMatching(/^mcp_b_search_\w{8}$/)]);
      const results = await outcomes(chat, ...names);
      expect(results.map(({ result }) => result)).toEqual(["ours", "a2", "ok", "a", "b"]);

      b.stop();
      await chat.ask("Hello");
      expect(mock.requests.at(-1)!.tools).toEqual(names.slice(0, -1));
    });
  });

  describe("has tools that", () => {
    test("take their effect from hints, and their options from overrides", async ({ start, defer, expect }) => {
      const server = await startServer(defer, {
        read: READ,
        put: { annotations: { idempotentHint: true } },
        plain: {},
        distrusted: READ,
        hangs: { ...READ, run: (_, { signal }) => untilAbort(signal) },
      });
      const tools = {
        read: { description: "In our words.", cache: "1m" },
        distrusted: { effect: "once" },
        hangs: { timeout: "1s", retry: { attempts: 2, delay: "10ms" } },
      } as const;
      const { chat, mock, histories } = await start({
        agent: { mcp: { s: { url: server.url, tools } } },
        model: obedient,
      });
      const results = await outcomes(chat, "read", "put", "plain", "distrusted", "hangs");

      const scheduled = scheduledIn(await histories()).filter(({ activityId }) => activityId!.startsWith("call_"));
      expect(scheduled.map(({ retryPolicy }) => retryPolicy!.maximumAttempts)).toEqual([3, 3, 1, 1, 2]);
      expect(results[4]).toMatchObject({ error: { kind: "timeout" }, failures: [{}, {}] });
      expect(shownTool(mock.requests[0]!, "read").description).toBe("In our words.");
      expect(await outcomes(chat, "read")).toMatchObject([{ cached: true }]);
      expect(server.ran.filter(({ tool }) => tool === "read")).toHaveLength(1);
      const keys = server.seen
        .filter(({ params }) => params?.name === "hangs")
        .map(({ params }) => params._meta["outlast/idempotencyKey"]);
      expect(keys).toEqual([expect.any(String), keys[0]]);
    });

    test("wait for an approval whatever their hints say, and then run on a cold worker", async ({
      start,
      defer,
      expect,
    }) => {
      const [server, other] = [await startServer(defer, { read: READ }), await startServer(defer, { more: {} })];
      const agent = { mcp: { s: { url: server.url, defaults: { needsApproval: true } }, other: { url: other.url } } };
      const { chat, worker, addWorker } = await start({ agent, model: obedient });
      const turn = await chat.send(calls("read"));
      const { request } = await next(turn, "request_opened");
      await worker.shutdown();
      expect([server.ran, server.sessions.size]).toEqual([[], 0]);

      await addWorker({ agent });
      await chat.approve(request.id, { by: "ops" });
      expect((await turn.answer()).calls).toMatchObject([{ tool: "read", status: "ok" }]);
      expect([server.count("tools/list"), other.count("tools/list")]).toEqual([2, 1]);
    });

    test("cannot be called once a deploy has hidden them, or by guessing", async ({ start, defer, expect }) => {
      const server = await startServer(defer, { shown: {}, secret: {}, unlisted: {} });
      const s = { url: server.url, hide: ["secret"], only: ["shown", "secret"], defaults: { needsApproval: true } };
      const config = { deployGrace: "200ms" } as const;
      const { chat, mock, worker, addWorker } = await start({ agent: { mcp: { s } }, config, model: obedient });
      const turn = await chat.send(calls("secret", "s/secret", "s_secret", "unlisted", "shown"));
      const { request } = await next(turn, "request_opened");
      await worker.shutdown();
      await addWorker({ agent: { mcp: { s: { ...s, hide: ["secret", "shown"] } } }, config });
      await chat.approve(request.id, { by: "ops" });

      expect((await turn.answer()).calls.map(({ status }) => status)).toEqual([...Array(4).fill("invalid"), "error"]);
      expect(mock.requests[0]!.tools).toEqual(["shown"]);
      expect(server.ran).toEqual([]);
    });

    test("report progress, and hear of a cancel", async ({ start, defer, expect }) => {
      const cancelled = gate();
      const run = async (_: unknown, { signal, sendNotification, _meta }: any) => {
        await sendNotification({ method: "notifications/progress", params: { ..._meta, progress: 1, total: 4 } });
        await untilAbort(signal).catch(cancelled.open);
      };
      const { url } = await startServer(defer, { long: { ...READ, run } });
      const { chat } = await start({ agent: { mcp: { s: { url } } }, model: obedient });
      const turn = await chat.send(calls("long"));

      expect((await next(turn, "call_progress")).text).toBe("1 of 4");
      await chat.cancel();
      await cancelled.opened;
      expect((await turnError(turn.answer())).reason).toBe("cancelled");
    });

    test("return JSON, text, files and errors, and are refused the user and the model", async ({
      start,
      defer,
      expect,
    }) => {
      const image = { type: "image", mimeType: "image/png", data: PNG };
      const answers = {
        structured: { content: [], structuredContent: { n: 1 } },
        repeated: { ...said('{"n":2}'), structuredContent: { n: 2 } },
        texts: { content: [...said("a").content, ...said("b").content] },
        empty: { content: [] },
        picture: { content: [image], structuredContent: { data: PNG } },
        mixed: {
          content: [
            { type: "audio", mimeType: "audio/wav", data: "AAAA" },
            { type: "resource", resource: { uri: "file:///a.txt", text: "A" } },
            {
              type: "resource",
              resource: { uri: "file:///b.csv", mimeType: "text/csv; charset=utf-8", blob: btoa("a,b") },
            },
            { type: "resource_link", uri: "file:///c", name: "c" },
          ],
        },
        failing: { ...said("No such order."), isError: true },
        silent: { content: [], isError: true },
      };
      const form = { type: "object", properties: { sure: { type: "boolean", default: true } } };
      const sampling = { method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } };
      const server = await startServer(defer, {
        ...Object.fromEntries(Object.entries(answers).map(([name, answer]) => [name, { ...READ, run: () => answer }])),
        mismatch: { outputSchema: { type: "object", required: ["n"] }, run: () => ({ structuredContent: { m: 1 } }) },
        asks: {
          run: async (_, { server, requestId }) =>
            said(
              (await server.elicitInput({ message: "Sure?", requestedSchema: form }, { relatedRequestId: requestId }))
                .action,
            ),
        },
        samples: {
          run: (_, { sendRequest }) =>
            sendRequest(sampling, CreateMessageResultSchema).catch((error: Error) => said(error.message)),
        },
      });
      const { chat, mock } = await start({
        agent: { mcp: { s: { url: server.url, elicitation: "decline" } } },
        model: obedient,
      });
      const results = await outcomes(chat, ...Object.keys(server.tools));

      expect(results.map(({ result, error }) => error ?? result)).toEqual([
        { n: 1 },
        { n: 2 },
        "a\nb",
        "",
        { result: { data: "[file in content]" }, content: [expect.stringContaining("image")] },
        [
          expect.stringContaining("3 bytes of audio/wav"),
          { uri: "file:///a.txt", text: "A" },
          expect.objectContaining({ uri: "file:///b.csv" }),
          { uri: "file:///c", name: "c" },
        ],
        { kind: "failed", message: "No such order." },
        { kind: "failed", message: "The tool failed, and gave no reason." },
        { m: 1 },
        "decline",
        expect.stringContaining("Method not found"),
      ]);
      expect(mock.requests[1]!.messages.flatMap(({ files }) => files.map(({ format }) => format))).toEqual([
        "png",
        "csv",
      ]);
      expect(server.ran).toHaveLength(results.length);
    });
  });

  describe("is reached over connections that", () => {
    test("send a write again only when it cannot have run", async ({ start, defer, expect }) => {
      const server = await startServer(defer, { write: {} });
      const s = { url: server.url, defaults: { ...defaults, repeatable: true } };
      const { chat } = await start({ agent: { mcp: { s } }, model: obedient });
      const writeAfter = async (answer: (response: any) => unknown) => {
        server.intercept = ({ method }, response) => {
          if (method !== "tools/call") return false;
          server.intercept = () => false;
          return answer(response) ?? true;
        };
        server.ran.length = 0;
        const [{ status, failures = [] }] = await outcomes(chat, "write");
        return [status, failures.length, server.ran.length];
      };

      expect(await writeAfter((response) => response.writeHead(404).end())).toEqual(["ok", 0, 1]);
      expect(await writeAfter((response) => response.writeHead(400).end("No valid session ID"))).toEqual(["ok", 0, 1]);
      expect(await writeAfter((response) => response.writeHead(429, { "retry-after": "0" }).end())).toEqual([
        "ok",
        1,
        1,
      ]);
      expect(await writeAfter((response) => response.writeHead(403).end())).toEqual(["error", 1, 0]);
      expect(await writeAfter((response) => response.writeHead(503).end())).toEqual(["unknown", 1, 0]);
      expect(await writeAfter((response) => response.destroy())).toEqual(["unknown", 1, 0]);
      const endsEarly = (response: any) => response.writeHead(200, { "content-type": "text/event-stream" }).end();
      expect(await writeAfter(endsEarly)).toEqual(["unknown", 1, 0]);

      await chat.ask("List them again.");
      server.stop();
      expect(await outcomes(chat, "write")).toMatchObject([{ status: "error", failures: [{}, {}, {}] }]);
    });

    test("are one for each actor, bounded, and closed when idle", async ({ start, defer, expect }) => {
      const [held, sessionsOf] = [gate(), new Map<string, Set<string>>()];
      let most = 0;
      const run = async ({ user }: any, { sessionId }: any) => {
        sessionsOf.set(sessionId, (sessionsOf.get(sessionId) ?? new Set()).add(user));
        most = Math.max(most, bounded.sessions.size);
        await held.opened;
      };
      const [bounded, shared] = [await startServer(defer, { hold: { run } }), await startServer(defer, { common: {} })];
      const mcp = {
        bounded: { url: bounded.url, listTimeout, maxConnections: 2, idleTimeout: "500ms" },
        shared: { url: shared.url, shared: true },
      } as const;
      const { newChat } = await start({ agent: { mcp }, model: obedient });
      const users = ["a", "b", "c", "d", "e"];
      const turns = users.map((user) => newChat({ actor: { id: user } }).ask(calls(["hold", { user }])));
      await expect.poll(() => bounded.ran.length).toBe(2);
      held.open();

      expect((await Promise.all(turns)).map(({ calls }) => calls[0]!.status)).toEqual(users.map(() => "ok"));
      expect(most).toBe(2);
      expect([...sessionsOf.values()].map(({ size }) => size)).toEqual(users.map(() => 1));
      expect(shared.count("initialize")).toBe(1);
      await expect.poll(() => bounded.sessions.size).toBe(0);
    });
  });
});
