import { CallFailedError, defineTool, type HookContext, type Tool, ToolError } from "outlast";
import { describe, expect } from "vitest";
import { z } from "zod";
import { gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { scheduledIn, taskFailures } from "../support/history.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { calls, obedient, READ, said, startServer, warningsOf } from "./support.ts";

const hidden = (options: Partial<Tool<any, any>>) =>
  defineTool({
    description: "Hidden.",
    input: z.looseObject({}),
    effect: "once",
    hidden: true,
    retry: QUICK_RETRY,
    run: () => null,
    ...options,
  });
const notesIn = ({ messages }: { messages: { texts: string[] }[] }) =>
  messages.flatMap(({ texts }) => texts.flatMap((text) => /notes, as a JSON string: "(.*)"\]$/.exec(text)?.[1] ?? []));

describe("hooks", () => {
  test("keep a memory through hidden tools that the model cannot reach", async ({ start }) => {
    let memory = "";
    const tools = {
      recall: hidden({
        effect: "read",
        run: () => ({ memory, raw: "only for the hook" }),
        toModel: () => "summarised",
      }),
      save: hidden({
        run: ({ text }: any) => {
          memory = text;
        },
      }),
    };
    const seen: unknown[] = [];
    const { newChat, mock, histories } = await start({
      model: obedient,
      agent: {
        tools,
        beforeTurn: async ({ call }) => (await call<{ memory: string }>("recall")).memory,
        async afterTurn({ call, message, answer, actor, turn }) {
          if (message.startsWith("Remember")) await call("save", { text: message });
          seen.push({ answer, actor, turn });
        },
      },
    });
    const chat = newChat({ actor: { id: "u1" } });
    await chat.ask("Remember tea", { messageId: "m1" });
    expect(memory).toBe("Remember tea");
    expect(seen).toEqual([{ answer: { text: "Done." }, actor: { id: "u1" }, turn: "m1" }]);
    expect(scheduledIn(await histories(chat)).map(({ activityType }) => activityType!.name)).toEqual([
      "outlast.hook",
      "recall",
      "outlast.hook",
      "outlast.model",
      "outlast.hook",
      "save",
      "outlast.hook",
    ]);
    expect(ofType(await chat.transcript(), "hook_called")).toMatchObject([
      { hook: "beforeTurn", tool: "recall", status: "ok" },
      { hook: "afterTurn", tool: "save", status: "ok", input: { text: "Remember tea" } },
    ]);

    expect((await chat.ask(calls(["save", { text: "poison" }]))).calls).toMatchObject([{ status: "invalid" }]);
    await chat.ask("Remember coffee");
    await chat.ask("Hello");
    expect(notesIn(mock.requests.at(-1)!)).toEqual(["Remember tea", "Remember coffee"]);
    expect(JSON.stringify(mock.requests.map(({ body }) => body))).not.toMatch(/only for the hook|recall/);
  });

  test("keep their notes through a compaction and a rollover", async ({ start }) => {
    const { chat, mock, histories } = await start({
      agent: { compaction: "window", beforeTurn: () => "Likes tea" },
      modelOptions: { contextWindow: 4000, maxTokens: 500 },
      config: { rolloverEvents: 80 },
    });
    for (let turn = 0; turn < 4; turn++) await chat.ask("word ".repeat(1000));

    expect(ofType(await chat.transcript(), "compacted")).not.toEqual([]);
    expect((await histories()).length).toBeGreaterThan(1);
    expect(mock.requests.map(notesIn)).toEqual(Array(4).fill(["Likes tea"]));
  });

  test("never repeat a `once` call when they are retried, or when their arguments vary", async ({ start }) => {
    const saved: unknown[] = [];
    let throws = 1;
    const hooks: Record<string, (context: HookContext) => Promise<unknown>> = {
      async retried({ call }) {
        await Promise.all([call("save", { n: 1 }), call("save", { n: 1 }), call("save", { n: 2 })]);
        if (throws-- > 0) throw new Error("A blip.");
      },
      keyed: ({ call }) => call("save", { n: Math.random() }, { key: "digest" }),
      varying: ({ call }) => call("save", { n: Math.random() }).catch(() => {}),
      unawaited: async ({ call }) => void [call("save", { n: 3 }), call("missing")],
      async endless({ call }) {
        await Promise.all(Array.from({ length: 17 }, (_, n) => call("save", { n })));
      },
    };
    const tools = { save: hidden({ repeatable: true, run: ({ n }: any) => saved.push(n) }) };
    const { chat } = await start({ agent: { tools, afterTurn: (context) => hooks[context.message]!(context) } });
    const savedBy = (name: string) => chat.ask(name).then(() => saved.splice(0).sort());

    expect(await savedBy("retried")).toEqual([1, 1, 2]);
    expect(await savedBy("keyed")).toHaveLength(1);
    expect(await savedBy("unawaited")).toEqual([3]);
    expect(await warningsOf(chat)).toEqual([]);
    expect(await savedBy("varying")).toHaveLength(1);
    expect(await savedBy("endless")).toEqual([]);
    expect(await warningsOf(chat)).toEqual([
      expect.stringMatching(/^afterTurn failed: It called save with other arguments.*\{ key \}/),
      expect.stringContaining("may make 16 calls"),
    ]);
  });

  test("go on after a kill, with the call that was cut short unknown", async ({ world, defer }) => {
    const [opened, points] = [await world(), await startPoints()];
    defer(points.close);
    const options = { config: new URL("hooks.config.mjs", import.meta.url), env: points.env, defer };
    const [worker, held] = [await spawnWorker(opened, options), points.hold("second")];
    const turn = await opened.chat.send("Hello");
    await held;
    await worker.kill();
    await spawnSurvivor(opened, options);

    expect((await turn.answer()).text).toBe("Done.");
    expect(["first", "second", "third"].map(points.count)).toEqual([1, 1, 1]);
    expect(ofType(await opened.chat.transcript(), "hook_called").at(-1)!.input).toEqual({ status: "unknown" });
    expect(taskFailures(await opened.histories())).toEqual([]);
  });

  test("get a CallFailedError for a call that does not end ok, and waive no gate", async ({ start }) => {
    const ran: string[] = [];
    const tools = {
      gated: hidden({ needsApproval: true, run: () => ran.push("gated") }),
      checked: hidden({ check: () => "Not on Sundays.", run: () => ran.push("checked") }),
      typed: hidden({ input: z.object({ n: z.number() }), run: () => ran.push("typed") }),
      failing: hidden({ run: () => Promise.reject(new ToolError("No.")) }),
      held: hidden({ onUnknown: "hold", run: () => Promise.reject(new Error("Lost.")) }),
      outside: defineTool({ description: "Waits.", input: z.object({}), effect: "once" }),
      large: hidden({ effect: "read", run: () => "x".repeat(300_000) }),
    };
    const kindOf = (error: unknown) => error instanceof CallFailedError && error.kind;
    const { chat, mock } = await start({
      agent: {
        tools,
        async beforeTurn({ call }) {
          return (await Promise.all([...Object.keys(tools), "missing"].map((name) => call(name).catch(kindOf)))).join(
            " ",
          );
        },
      },
    });
    await chat.ask("Hello");

    expect(notesIn(mock.requests[0]!)).toEqual([
      "not_approved refused invalid_arguments failed unknown_outcome refused bad_result unknown_tool",
    ]);
    expect(ran).toEqual([]);
  });

  test("end the turn if beforeTurn fails, and tell afterTurn of any later failure", async ({ start }) => {
    const errors: unknown[] = [];
    const { chat, mock } = await start({
      model: ({ text }) => (text === "refused" ? { fault: "denied" } : "Done."),
      agent: {
        beforeTurn: ({ message, call }) =>
          ({ call: () => call("missing"), object: () => ({}), long: () => "x".repeat(40_000) })[message]?.() as any,
        afterTurn: ({ error, answer }) => errors.push([error?.reason, answer?.text]),
      },
    });
    const failures = [];
    for (const message of ["call", "object", "long"]) failures.push(await turnError(chat.ask(message)));

    expect(failures).toMatchObject(
      [/missing: The agent has no such tool/, /must return text/, /limit is 32 KB/].map((message) => ({
        reason: "hook_failed",
        message: expect.stringMatching(message),
      })),
    );
    expect(mock.requests).toEqual([]);
    await turnError(chat.ask("refused"));
    await chat.ask("Hello");
    expect(errors).toEqual([
      ["model_failed", undefined],
      [undefined, "Done."],
    ]);
  });

  test("stop with a cancel before the answer, and finish after it", async ({ start }) => {
    const [reading, saving, saved] = [gate(), gate(), gate()];
    const tools = {
      recall: hidden({
        effect: "read",
        run: (_: unknown, { signal }) => Promise.resolve(reading.open()).then(() => untilAbort(signal)),
      }),
      save: hidden({ run: () => Promise.resolve(saving.open()).then(() => saved.opened) }),
    };
    const { chat } = await start({
      agent: {
        tools,
        beforeTurn: async ({ call, message }) => void (message === "Slow" && (await call("recall").catch(() => {}))),
        afterTurn: ({ call }) => call("save"),
      },
    });
    const slow = await chat.send("Slow");
    await reading.opened;
    await chat.cancel();
    expect((await turnError(slow.answer())).reason).toBe("cancelled");

    const turn = await chat.send("Hello");
    await saving.opened;
    await chat.cancel();
    saved.open();
    expect((await next(turn, "hook_called")).status).toBe("ok");
    expect((await turn.answer()).text).toBe("Done.");
    expect(ofType(await chat.transcript(), "hook_called").map(({ status }) => status)).toEqual(["cancelled", "ok"]);
  });

  test("reach the MCP server that the config names, and can do without one that is down", async ({ start, defer }) => {
    const memory = await startServer(defer, { recall: { ...READ, run: () => said("memory") } });
    const rival = await startServer(defer, { recall: { ...READ, run: () => said("rival") }, other: {} });
    const down = await startServer(defer, {});
    down.stop();
    const { chat, mock } = await start({
      agent: {
        mcp: { rival: { url: rival.url }, memory: { url: memory.url, hide: ["recall"] }, down: { url: down.url } },
        async beforeTurn({ call }) {
          const names = ["recall", "rival/recall", "other", "down/recall"];
          return (await Promise.all(names.map((name) => call(name).catch(({ kind }) => kind)))).join(" ");
        },
      },
    });
    await chat.ask("Hello");

    expect(notesIn(mock.requests[0]!)).toEqual(["memory rival unknown_tool unavailable"]);
  });
});
