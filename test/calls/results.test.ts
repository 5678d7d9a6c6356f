import { RetryableError, ToolError } from "outlast";
import { describe, expect } from "vitest";
import { z } from "zod";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { call, obedient, order, play, refundTool } from "./support.ts";

describe("a failing tool", () => {
  test("is answered by its fallback, with every attempt's cause kept", async ({ start }) => {
    const { tool } = refundTool({
      effect: "read",
      retry: { ...QUICK_RETRY, attempts: 3 },
      run: (_, { attempt }) => Promise.reject(new Error(`Failure ${attempt}.`)),
    });
    const tools = {
      value: { ...tool, fallback: { price: 1 } },
      computed: refundTool({ ...tool, fallback: ({ amount }, { error }) => `${amount} after ${error}` }).tool,
      broken: { ...tool, fallback: () => Promise.reject(new Error("No fallback either.")) },
      final: { ...tool, fallback: "Never used.", run: () => Promise.reject(new ToolError("No such order.")) },
      write: { ...tool, effect: "idempotent", fallback: "Queued." },
      busy: { ...tool, effect: "once", fallback: "Later.", run: () => Promise.reject(new RetryableError("Busy.")) },
    } as const;
    const world = await start({ model: obedient, agent: { tools } });
    const { calls, told } = await play(world, [Object.keys(tools).map((name) => call(name))]);

    const failures = [1, 2, 3].map((attempt) => ({ attempt, error: `Failure ${attempt}.` }));
    expect(calls).toMatchObject([
      { status: "ok", fallback: true, result: { price: 1 }, failures },
      { status: "ok", fallback: true, result: "5 after Failure 3." },
      { status: "error", error: { message: "Failure 3." }, failures },
      { status: "error", error: { message: "No such order." } },
      { status: "ok", fallback: true },
      { status: "ok", fallback: true, failures: { length: 3 } },
    ]);
    expect(told[0].note).toBe("This is a fallback, since the tool failed: Failure 3.");
    expect(told[4].note).toContain("It may have taken effect.");
  });

  test("passes on Retry-After in place of its backoff", async ({ start }) => {
    const waited: number[] = [];
    const limited = (effect: "read" | "once") => {
      let failedAt = 0;
      return refundTool({
        effect,
        retry: { delay: "1h" },
        run(_, { attempt }) {
          if (attempt > 1) return waited.push(Date.now() - failedAt);
          failedAt = Date.now();
          throw new RetryableError("429", { retryAfter: "2" });
        },
      }).tool;
    };
    const world = await start({ model: obedient, agent: { tools: { read: limited("read"), once: limited("once") } } });
    const { calls } = await play(world, [[call("read"), call("once")]]);

    expect(calls).toMatchObject(Array(2).fill({ status: "ok", failures: [{ attempt: 1, error: "429" }] }));
    expect(Math.min(...waited)).toBeGreaterThan(1900);
  });
});

describe("the cache", () => {
  test("is keyed by tool, arguments and actor, expires, and holds no error", async ({ start }) => {
    const cached = (options: Parameters<typeof refundTool>[0]) =>
      refundTool({ effect: "read", cache: "1h", ...options });
    const all = {
      own: cached({}),
      shared: cached({ cache: { ttl: "1h", shared: true } }),
      brief: cached({ cache: "1ms" }),
      failing: cached({ run: () => Promise.reject(new ToolError("Down.")) }),
      masked: cached({ run: () => "For Alice." }),
    };
    const world = await start({
      model: obedient,
      mock: { guardrail: { mask: ["Alice"] } },
      modelOptions: { guardrail: { id: "g1", version: "1" } },
      agent: { tools: Object.fromEntries(Object.entries(all).map(([name, { tool }]) => [name, tool])) },
    });
    const each = Object.keys(all).map((name) => call(name));
    const hits = async (steps: object[][], id: string) =>
      (await play(world, steps, { id })).calls.flatMap(({ tool, cached }) => (cached ? tool : []));

    expect(await hits([each], "a")).toEqual([]);
    expect(await hits([each], "a")).toEqual(["own", "shared"]);
    expect(await hits([each], "b")).toEqual(["shared"]);
    expect(await hits([[call("own", order(6)), call("own", { amount: "5", orderId: "A1" })]], "a")).toEqual(["own"]);
    expect(Object.values(all).map(({ runs }) => runs.length)).toEqual([3, 1, 3, 3, 3]);
  });
});

describe("a result", () => {
  const rows = Array.from({ length: 3000 }, (_, id) => ({ id, name: "😀é".repeat(4) }));
  const list = refundTool({ effect: "read", run: () => rows }).tool;

  test("is checked, summarised or cut for the model, and the caller gets what was kept", async ({ start }) => {
    const checked = refundTool({ output: z.object({ refunded: z.string() }) });
    const tools = {
      summary: { ...list, toModel: (all: unknown[]) => `${all.length} rows` },
      cut: { ...list, maxResultBytes: 2048 },
      checked: checked.tool,
    };
    const world = await start({ model: obedient, agent: { tools } });
    const { chat, calls, told } = await play(world, [call("summary"), call("cut"), call("checked")]);

    expect(told[0]).toBe("3000 rows");
    expect(await chat.result(calls[0]!.callId)).toEqual(rows);
    const kept = told[1].result.slice(0, -1);
    expect(kept).toEqual(rows.slice(0, kept.length));
    expect(told[1].result.at(-1)).toBe(`[${rows.length - kept.length} items left out]`);
    expect(Buffer.byteLength(JSON.stringify(told[1]))).toBeLessThanOrEqual(2048);
    expect(told[2]).toEqual({ error: "bad_result", message: expect.stringContaining("The tool ran, but") });
    expect(checked.runs).toHaveLength(1);
    await expect(chat.result(calls[2]!.callId)).rejects.toThrow("it ended as error");
    await expect(chat.result("nonsense")).rejects.toMatchObject({ code: "invalid_input" });
    await expect(chat.result("call_9999_1")).rejects.toThrow("has no finished call");
  });

  test("that is cut stays whole in storage, for the caller and for the model to page through", async ({
    start,
    folder,
  }) => {
    const { chat, mock } = await start({
      settings: { storage: folder },
      agent: { tools: { list } },
      model({ step, results }) {
        const ref = /[0-9a-f]{64}/.exec(JSON.stringify(results))?.[0];
        return [{ calls: [call("list")] }, { calls: [call("outlast_read_result", { ref })] }][step] ?? "Done.";
      },
    });
    const { calls } = await chat.ask("List");

    expect(await chat.result(calls[0]!.id)).toEqual(rows);
    const page = mock.requests[2]!.results[0]!.content as { text: string; next: number };
    expect(page.text).toBe(JSON.stringify(rows).slice(0, page.next));
  });
});
