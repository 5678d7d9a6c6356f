import { defineTool, RetryableError, ToolError } from "outlast";
import { type Script, testAgent } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { gate, ofType, untilAbort } from "../support/events.ts";
import { onClaude, QUICK_RETRY, test } from "../support/harness.ts";
import { scheduledIn, textOf } from "../support/history.ts";

const noInput = { description: "A tool.", input: z.object({}), effect: "read" } as const;
const callEach = (tools: object) => ({ calls: Object.keys(tools).map((tool) => ({ tool, input: {} })) });

describe("a call with bad arguments", () => {
  test("never reaches the tool, and the model is told why", async () => {
    const seen: unknown[] = [];
    const book = defineTool({
      description: "Book a table.",
      input: z.object({ guests: z.number(), note: z.string().optional() }),
      effect: "once",
      check: (input) => void seen.push(input),
      run: (input) => seen.push(input),
    });
    const script: Script = [
      {
        calls: [
          { tool: "teleport", input: {} },
          { tool: "book", input: { guests: "many" } },
          { tool: "book", arguments: "" },
          { tool: "book", input: { guests: 2, note: "x".repeat(3_000_000) } },
          { tool: "book", arguments: '{"guests": ' },
          { tool: "book", input: [2] },
          { tool: "ping", arguments: "" },
        ],
        usage: { outputTokens: 100 },
      },
      "Sorry.",
    ];
    await testAgent(
      onClaude({ tools: { book, ping: defineTool({ ...noInput, run: () => "pong" }) } }),
      { script },
      async (chat) => {
        const answer = await chat.ask("Book");

        expect(seen).toEqual([]);
        expect(answer.calls.map(({ status }) => status)).toEqual([...Array(6).fill("invalid"), "ok"]);
        const told = (error: string, text: string) => ({ error, message: expect.stringContaining(text) });
        expect(chat.sent[1]!.results.map(({ content }) => content)).toMatchObject([
          told("unknown_tool", "book, ping"),
          told("invalid_arguments", "guests"),
          told("invalid_arguments", "guests"),
          told("invalid_arguments", "64 KB"),
          told("invalid_arguments", "JSON"),
          told("invalid_arguments", "object"),
          "pong",
        ]);
        expect(chat.sent[1]!.bytes).toBeLessThan(10_000);
      },
    );
  });
});

describe("a reply's calls", () => {
  test("run in parallel up to the limit, and are answered in order", async ({ start }) => {
    const started: number[] = [];
    const gates = [gate(), gate(), gate(), gate()];
    const wait = defineTool({
      ...noInput,
      input: z.object({ n: z.number() }),
      run: ({ n }) => started.push(n) && gates[n]!.opened.then(() => ({ n })),
    });
    const { chat, mock, histories } = await start({
      agent: { tools: { wait }, limits: { parallelCalls: 3 } },
      model: [{ calls: [0, 1, 2, 3].map((n) => ({ tool: "wait", input: { n } })) }, "Done."],
    });
    const turn = await chat.send("Go");
    await expect.poll(() => started.toSorted()).toEqual([0, 1, 2]);
    expect(scheduledIn(await histories())).toHaveLength(4);
    for (const [done, n] of [2, 3, 1, 0].entries()) {
      gates[n]!.open();
      await expect.poll(async () => ofType(await chat.transcript(), "call_finished")).toHaveLength(done + 1);
    }
    await turn.answer();

    expect(mock.requests[1]!.results.map(({ content }) => content)).toEqual([0, 1, 2, 3].map((n) => ({ n })));
  });
});

describe("a tool's result", () => {
  test("may be anything, and one over the limit is cut to valid JSON inside the activity", async ({ start }) => {
    const cycle: Record<string, unknown> = { name: "loop" };
    cycle.self = cycle;
    const values = {
      nothing: undefined,
      empty: "",
      blank: " \n",
      list: [1, 2],
      big: 2n ** 70n,
      cycle,
      lone: "half \ud83d",
      text: "é😀".repeat(1_700_000),
      rows: Array.from({ length: 200_000 }, (_, id) => ({ id, name: "x".repeat(30) })),
    };
    const tools = Object.fromEntries(
      Object.entries(values).map(([name, value]) => [name, defineTool({ ...noInput, run: () => value })]),
    );
    const { chat, mock, histories } = await start({ agent: { tools }, model: [callEach(tools), "Done.", "Next."] });
    const answer = await chat.ask("Go");

    expect(new Set(answer.calls.map(({ status }) => status))).toEqual(new Set(["ok"]));
    const [nothing, empty, blank, list, , loop, lone, text, rows] = mock.requests[1]!.results.map(
      ({ content }) => content as any,
    );
    expect([nothing, empty, blank]).toEqual(Array(3).fill("(no output)"));
    expect([list, loop, lone]).toEqual([[1, 2], { name: "loop", self: "[circular]" }, "half \ufffd"]);
    expect(JSON.stringify(mock.requests[1]!.body)).toContain("1180591620717411303424");
    for (const cut of [text, rows]) {
      expect(cut.note).toMatch(/MB and was cut.*OUTLAST_STORAGE/);
      expect(Buffer.byteLength(JSON.stringify(cut))).toBeLessThanOrEqual(32 * 1024);
    }
    expect(JSON.stringify(rows.result)).toMatch(/199,?\d{3}/);
    expect(textOf(await histories()).length).toBeLessThan(120_000);
    expect((await chat.ask("More")).text).toBe("Next.");
  });
});

describe("a failing tool", () => {
  test("is retried as its effect allows, and the model reads a kind and a cause", async () => {
    const runs: Record<string, string[]> = {};
    const aborted: unknown[] = [];
    const tool = (
      name: string,
      effect: "read" | "idempotent" | "once",
      run: (attempt: number, signal: AbortSignal) => unknown,
    ) => ({
      [name]: defineTool({
        ...noInput,
        effect,
        retry: QUICK_RETRY,
        timeout: name.startsWith("slow") ? "100ms" : undefined,
        run(_, { attempt, signal, idempotencyKey }) {
          runs[name] = [...(runs[name] ?? []), idempotencyKey];
          return run(attempt, signal);
        },
      }),
    });
    const fail = (error: unknown) => Promise.reject(error);
    const tools = {
      ...tool("flaky", "idempotent", (attempt) => (attempt < 3 ? fail(new Error("Busy")) : "fine")),
      ...tool("broken", "read", () => fail(new TypeError("No such row"))),
      ...tool("blank", "read", () => fail(new Error(""))),
      ...tool("final", "read", () => fail(new ToolError("No such city"))),
      ...tool("slow", "read", (_, signal) => untilAbort(signal).finally(() => aborted.push(signal.reason.name))),
      ...tool("slow_deaf", "read", () => new Promise(() => {})),
      ...tool("once_threw", "once", () => fail(new Error("Socket closed"))),
      ...tool("once_safe", "once", (attempt) => (attempt < 2 ? fail(new RetryableError("Not sent")) : "paid")),
      ...tool("slow_once", "once", (_, signal) => untilAbort(signal)),
    };
    const script: Script = [callEach(tools), "Done."];
    await testAgent(onClaude({ tools }), { script }, async (chat) => {
      const answer = await chat.ask("Go");

      const results = chat.sent[1]!.results.map(({ content }) => content as any);
      const rows = answer.calls.map(({ tool, status }, index) => [
        tool,
        status,
        runs[tool]!.length,
        results[index].error,
      ]);
      expect(rows).toEqual([
        ["flaky", "ok", 3, undefined],
        ["broken", "error", 3, "failed"],
        ["blank", "error", 3, "failed"],
        ["final", "error", 1, "failed"],
        ["slow", "error", 3, "timeout"],
        ["slow_deaf", "error", 3, "timeout"],
        ["once_threw", "unknown", 1, "unknown_outcome"],
        ["once_safe", "ok", 2, undefined],
        ["slow_once", "unknown", 1, "unknown_outcome"],
      ]);
      expect([results[1].message, results[3].message]).toEqual(["No such row", "No such city"]);
      expect(JSON.stringify(results)).not.toMatch(/\bat .*\.[jt]s/);
      expect(aborted).toEqual(Array(3).fill("TimeoutError"));
      expect(Object.values(runs).map((keys) => new Set(keys).size)).toEqual(Array(9).fill(1));
      expect(new Set(Object.values(runs).flat()).size).toBe(9);
    });
  });

  test("has its own timeout and backoff recorded in history, or the defaults", async ({ start }) => {
    const retry = { attempts: 4, delay: "200ms", factor: 3, maxDelay: "10s" } as const;
    const tools = {
      own: defineTool({ ...noInput, timeout: "5s", heartbeatTimeout: "20s", retry, run: () => 1 }),
      plain: defineTool({ ...noInput, run: () => 1 }),
      once: defineTool({ ...noInput, effect: "once", run: () => 1 }),
    };
    const { chat, histories } = await start({ agent: { tools }, model: [callEach(tools), "Done."] });
    await chat.ask("Go");

    const ms = (duration: any) => Number(duration.seconds) * 1000 + duration.nanos / 1e6;
    const recorded = scheduledIn(await histories()).map(({ retryPolicy, heartbeatTimeout }) => [
      retryPolicy!.maximumAttempts,
      ms(retryPolicy!.initialInterval),
      retryPolicy!.backoffCoefficient,
      ms(retryPolicy!.maximumInterval),
      ms(heartbeatTimeout),
    ]);
    expect(recorded.slice(0, 4)).toEqual([
      [1, 1000, 2, 100_000, 10_000],
      [4, 200, 3, 10_000, 20_000],
      [3, 1000, 2, 30_000, 10_000],
      [1, 1000, 2, 30_000, 10_000],
    ]);
  });
});
