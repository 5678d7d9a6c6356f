import { RetryableError, ToolError } from "outlast";
import { describe, expect } from "vitest";
import { gate, next, ofType } from "../support/events.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { call, finished, obedient, order, plan, play, refundTool, toldOf, untilRequest } from "./support.ts";

const by = { by: "dana" };
const hangUp = () => Promise.reject(new Error("socket hang up"));

describe("an unknown outcome", () => {
  test("is told plainly, and the same call needs an approval until it is settled", async ({ start }) => {
    const { tool, runs } = refundTool({ fallback: "Never used.", run: () => (runs.length === 1 ? hangUp() : "Paid.") });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const respelled = call("refund", { amount: "5", orderId: "A1" });
    const steps = [call("refund"), call("refund", order(6)), respelled];
    const { chat, turn, request, text } = await untilRequest(world.chat, ...steps);

    expect(request).toMatchObject({ kind: "approval", input: order(), reason: expect.stringContaining("may have") });
    expect(runs).toEqual([order(), order(6)]);
    await chat.approve(request.id, by);
    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["unknown", "ok", "ok"]);
    expect(toldOf(world, text)[0]).toEqual({
      error: "unknown_outcome",
      message: expect.stringMatching(/whether it took effect is unknown.*socket hang up/),
    });

    const later = await untilRequest(chat, call("refund"));
    await chat.deny(later.request.id, by);
    await later.turn.answer();
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    await chat.settle((await chat.unsettled())[0]!.id, { ...by, happened: false });
    expect(runs).toHaveLength(3);
    expect((await chat.ask(plan(call("refund")))).calls[0]!.status).toBe("ok");
  });

  test("is not what a once tool gives when it says how it failed", async ({ start }) => {
    const { tool, runs } = refundTool({
      retry: QUICK_RETRY,
      run({ amount }, { attempt }) {
        if (amount === 1) throw new ToolError("The card is closed.");
        if (attempt === 1) throw new RetryableError("The bank is busy.");
        return "Paid.";
      },
    });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const { statuses } = await play(world, [call("refund", order(1)), call("refund", order(1)), call("refund")]);

    expect(statuses).toEqual(["error", "error", "ok"]);
    expect(runs.map(({ amount }) => amount)).toEqual([1, 1, 5, 5]);
  });

  test("is looked into by reconcile, which never runs the call again", async ({ start }) => {
    const keys = new Map<number, string[]>();
    const { tool, runs } = refundTool({
      needsApproval: ({ amount }) => amount === 100,
      run({ amount }, { idempotencyKey }) {
        keys.set(amount, [idempotencyKey]);
        return hangUp();
      },
      reconcile({ amount }, { idempotencyKey }) {
        keys.get(amount)!.push(idempotencyKey);
        if (amount === 4) throw new Error("The bank is down.");
        return ([{ happened: true, result: "Paid." }, { happened: false }, undefined] as const)[amount - 1];
      },
    });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const { statuses, told, calls } = await play(world, [[1, 2, 3, 4].map((amount) => call("refund", order(amount)))]);

    expect(statuses).toEqual(["ok", "error", "unknown", "unknown"]);
    expect(told[0]).toEqual({ result: "Paid.", note: expect.stringContaining("found that it took effect") });
    expect(told[1].message).toContain("did not take effect");
    expect(calls[0]!.failures).toEqual([{ attempt: 1, error: expect.stringContaining("socket hang up") }]);
    expect(runs).toHaveLength(4);
    for (const [ran, asked] of keys.values()) expect(asked).toBe(ran);

    const edited = await untilRequest(world.chat, call("refund", order(100)));
    await edited.chat.approve(edited.request.id, { ...by, input: order(1) });
    await edited.turn.answer();
    expect(toldOf(world, edited.text)[0].note).toMatch(/other arguments.*"amount":1\b.*took effect/);
  });

  test("can be held, through a rollover, until an operator settles it or it expires", async ({ start }) => {
    const { tool, runs } = refundTool({ onUnknown: "hold", run: hangUp });
    const world = await start({
      model: obedient,
      config: { rolloverEvents: 40 },
      agent: { tools: { refund: tool, brief: { ...tool, requestTimeout: "1s" } } },
    });
    const { chat, turn, request, text } = await untilRequest(world.chat, call("refund", { ...order(), amount: "5" }));
    expect(request).toMatchObject({ kind: "unknown", input: order(), reason: expect.stringContaining("hang up") });
    while ((await world.histories()).length < 2) await chat.send("Any news?");

    await expect(chat.approve(request.id, by)).rejects.toThrow("Answer it with settle");
    await chat.settle(request.id, { ...by, happened: true, result: { id: "r1" }, reason: "It is on the statement." });
    expect((await turn.answer()).calls).toMatchObject([{ status: "ok", input: order() }]);
    expect(toldOf(world, text)).toEqual([
      { result: { id: "r1" }, note: "dana found that the call took effect: It is on the statement." },
    ]);

    const other = await untilRequest(world.newChat(), call("refund"));
    await other.chat.settle(other.request.id, { ...by, happened: false });
    expect((await other.turn.answer()).calls[0]!.status).toBe("error");
    expect((await play(world, [call("brief")])).statuses).toEqual(["unknown"]);
    expect(runs).toHaveLength(3);
  });

  test("is put right when the call succeeds after all", async ({ start }) => {
    const banks = [gate<string>(), gate<string>(), gate<string>()];
    const { tool, runs } = refundTool({ timeout: "100ms", run: ({ amount }) => banks[amount]!.opened });
    const heard = gate();
    const hasty = refundTool({
      ...tool,
      timeout: "3s",
      async reconcile() {
        banks[2]!.open("Paid.");
        await heard.opened;
        return { happened: false };
      },
    }).tool;
    const world = await start({
      model: obedient,
      agent: { tools: { refund: tool, held: { ...tool, onUnknown: "hold" }, hasty } },
    });

    const { chat, statuses } = await play(world, [call("refund", order(0))]);
    expect(statuses).toEqual(["unknown"]);
    banks[0]!.open("Paid.");
    expect(await next(chat, "call_resolved")).toMatchObject({ tool: "refund", result: "Paid." });
    await chat.ask("Well?");
    expect(`${world.mock.requests.at(-1)!.messages.at(-1)!.texts}`).toContain("did succeed");

    const held = await untilRequest(world.newChat(), call("held", order(1)));
    banks[1]!.open("Paid.");
    expect((await held.turn.answer()).calls[0]!.status).toBe("ok");
    expect(ofType(await held.chat.transcript(), "request_answered")).toMatchObject([{ verdict: "settled" }]);

    const turn = await world.chat.send(plan(call("hasty", order(2))));
    await next(turn, "call_resolved");
    heard.open();
    await turn.answer();
    expect(await finished(world.chat)).toMatchObject([{ status: "ok", result: "Paid." }]);
    expect(runs).toHaveLength(3);
  });
});
