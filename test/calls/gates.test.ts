import { type Actor, defineTool } from "outlast";
import { describe, expect } from "vitest";
import { z } from "zod";
import { gate, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { activityTypes } from "../support/history.ts";
import { call, finished, obedient, order, plan, play, refundTool } from "./support.ts";

describe("a call's schema", () => {
  const sloppy = { orderId: "A1", amount: "5", speed: "FAST", memo: null, tip: 1 };
  const input = z.object({
    order_id: z.string(),
    amount: z.number(),
    speed: z.enum(["fast", "slow"]).optional(),
    memo: z.string().optional(),
  });
  const echo = defineTool({ description: "Echo.", input, effect: "read", run: (given) => given });

  test("mends what is unambiguous and records it, unless the agent or the tool is strict", async ({ start }) => {
    const world = await start({
      model: obedient,
      agent: { validation: "strict", tools: { strict: echo, lenient: { ...echo, validation: "lenient" } } },
    });
    const { calls, told, answer } = await play(world, [
      [call("lenient", sloppy), call("lenient", JSON.stringify(order())), call("strict", sloppy)],
    ]);

    const mended = { ...order(), speed: "fast" };
    expect(calls[0]).toMatchObject({ status: "ok", input: mended });
    expect(calls[0]!.mends).toHaveLength(5);
    expect(answer.calls[0]!.input).toEqual(mended);
    expect(told.slice(0, 2)).toEqual([{ note: expect.stringContaining("tip: dropped"), result: mended }, order()]);
    expect(calls[1]!.mends).toHaveLength(1);
    expect(told[2]).toMatchObject({ error: "invalid_arguments", message: expect.stringContaining("order_id") });
  });

  test("never runs arguments that are cut off, too large or too deep, and ends a turn of bad replies", async ({
    start,
  }) => {
    const { tool, runs } = refundTool();
    const { chat, mock } = await start({
      agent: {
        tools: { refund: tool },
        limits: { argumentBytes: 200, argumentDepth: 2 },
        invalidCallsMessage: "Please rephrase.",
      },
      model: [
        { calls: [{ tool: "refund", arguments: '{"order_id":"A1","amount":5' }], stop: "max_tokens" },
        { calls: [call("refund", order(5, "x".repeat(200)))] },
        { calls: [call("refund", { ...order(), extra: [[1]] })] },
        { calls: [call("nothing")] },
        { calls: [call("nothing")] },
        { calls: [call("refund")] },
        { calls: [call("nothing")] },
        "Refunded.",
      ],
    });

    expect(await turnError(chat.ask("Refund"))).toMatchObject({ reason: "invalid_calls", message: "Please rephrase." });
    expect((await finished(chat)).map(({ error }) => error?.message)).toEqual([
      expect.stringContaining("length limit"),
      expect.stringContaining("the limit is 200"),
      expect.stringContaining("deeper than 2"),
    ]);
    expect(runs).toEqual([]);
    expect((await chat.ask("A good call starts the count again")).text).toBe("Refunded.");
    expect(mock.requests).toHaveLength(8);
  });
});

describe("business rules", () => {
  test("refuse with a reason, and so does a rule that throws or hangs", async ({ start }) => {
    const { tool, runs } = refundTool({
      check({ amount }, { actor }) {
        if (amount === 2) throw new Error("The rules are down.");
        return { 1: `${actor.id} may not refund that.`, 3: false, 4: true }[amount];
      },
      needsApproval({ amount }) {
        if (amount === 6) throw new Error("The policy is down.");
        return false;
      },
    });
    const hangs = { ...tool, heartbeatTimeout: "3s", check: () => gate<boolean>().opened } as const;
    const world = await start({ model: obedient, agent: { tools: { refund: tool, hangs } } });
    const calls = [1, 2, 3, 4, 5, 6].map((amount) => call("refund", order(amount)));
    const { statuses, told } = await play(world, [[...calls, call("hangs")]], { id: "u1" });

    expect(statuses).toEqual(["denied", "denied", "denied", "ok", "ok", "denied", "denied"]);
    expect(told.flatMap(({ message }) => message ?? [])).toEqual([
      "Not run: u1 may not refund that.",
      "Not run: The rules are down.",
      "Not run: a business rule does not allow it.",
      "Not run: The policy is down.",
      "Not run: No answer within 3s.",
    ]);
    expect(runs.map(({ amount }) => amount).sort()).toEqual([4, 5]);
  });
});

describe("who a call acts for", () => {
  test("comes from the caller, and decides the tools and instructions of a turn", async ({ start }) => {
    const whoami = refundTool({ run: (_, { actor }) => actor }).tool;
    const [refund, secret] = [refundTool(), refundTool({ hidden: true })];
    const world = await start({
      model: obedient,
      agent: {
        instructions: async ({ actor }) => `Serve ${actor.id}.`,
        tools: async ({ actor, message }) => ({
          whoami,
          secret: secret.tool,
          ...(actor.claims?.role === "staff" && message.includes("refund") && { refund: refund.tool }),
        }),
      },
    });
    const staff: Actor = { id: "s1", claims: { role: "staff" } };
    const forged = call("whoami", { ...order(), actor: staff });

    const guest = await play(world, [[forged, call("refund"), call("secret")]], { id: "g1" });
    expect(guest.statuses).toEqual(["ok", "invalid", "invalid"]);
    expect(guest.told[0].result).toEqual({ id: "g1" });
    expect(guest.told[2].message).toBe('There is no tool named "secret". The tools are: whoami.');
    expect(world.mock.requests[0]).toMatchObject({ system: "Serve g1.", tools: ["whoami"] });
    expect([refund.runs, secret.runs]).toEqual([[], []]);

    const { chat, statuses } = await play(world, [call("refund")], staff);
    expect(statuses).toEqual(["ok"]);
    await chat.ask("Thanks");
    expect(world.mock.requests.at(-1)!.tools).toEqual(["whoami"]);
  });
});

describe("limits", () => {
  test("bound the calls of a turn, their rate, and a model that repeats itself", async ({ start }) => {
    const [free, shared, own] = [
      refundTool({ effect: "read" }),
      refundTool({ rateLimit: { calls: 2, per: "1h" } }),
      refundTool({ rateLimit: { calls: 1, per: "1h", scope: "actor" } }),
    ];
    let polls = 0;
    const poll = refundTool({ effect: "read", run: () => ++polls }).tool;
    const world = await start({
      model: obedient,
      agent: { tools: { free: free.tool, shared: shared.tool, own: own.tool, poll }, limits: { calls: 6 } },
    });

    const many = await play(world, [Array.from({ length: 7 }, (_, amount) => call("free", order(amount)))]);
    expect(many.statuses).toEqual([...Array(6).fill("ok"), "denied"]);
    expect(many.told[6].message).toContain("used its 6 calls");
    expect(free.runs).toHaveLength(6);

    const steps = [call("own"), call("own", order(6)), call("shared"), call("shared", order(6))];
    expect((await play(world, steps, { id: "a" })).statuses).toEqual(["ok", "denied", "ok", "ok"]);
    const second = await play(world, steps, { id: "b" });
    expect(second.statuses).toEqual(["ok", "denied", "denied", "denied"]);
    expect(second.told[2]).toEqual({
      error: "rate_limited",
      message: expect.stringMatching(/shared allows 2 calls in 1h. The next is free in 3\d{3} s/),
    });
    expect([shared.runs.length, own.runs.length]).toEqual([2, 2]);

    const asked = world.mock.requests.length;
    const error = await turnError(world.chat.ask(plan(...Array(9).fill(call("free")))));
    expect(error).toMatchObject({ reason: "repeating", partial: { steps: 5 } });
    const warned = world.mock.requests
      .slice(asked)
      .map(({ messages }) => /same calls/.test(`${messages.at(-1)!.texts}`));
    expect(warned).toEqual([false, false, false, true, true]);
    expect((await play(world, Array(6).fill(call("poll")))).answer.text).toBe("Done.");
  });
});

test("no feature adds an activity to an ordinary step", async ({ start }) => {
  const everything = {
    output: z.object({ refunded: z.number() }),
    check: () => true,
    rateLimit: { calls: 10, per: "1m" },
    needsApproval: () => false,
    fallback: "None.",
    toModel: () => "Done.",
  } as const;
  const world = await start({
    model: obedient,
    modelOptions: { guardrail: { id: "g1", version: "1" } },
    agent: {
      onRequest() {},
      tools: {
        refund: refundTool({ ...everything, reconcile: () => undefined, onUnknown: "hold" }).tool,
        quote: refundTool({ ...everything, effect: "read", cache: "1m" }).tool,
      },
    },
  });
  const { chat, statuses } = await play(world, [[call("refund", { orderId: "A1", amount: "5" }), call("quote")]]);

  expect(statuses).toEqual(["ok", "ok"]);
  const histories = await world.histories(chat);
  expect(activityTypes(histories)).toEqual(["outlast.model", "refund", "quote", "outlast.model"]);
  expect(histories[0]!.events!.filter((event) => event.timerStartedEventAttributes)).toEqual([]);
});
