import { randomUUID } from "node:crypto";
import { agentTool, defineTool, RetryableError, ToolError } from "outlast";
import { describe, expect, vi } from "vitest";
import { z } from "zod";
import { claimPrefixOf } from "../../core/wire/claim.ts";
import { startOf } from "../histories/stored.ts";
import { collect, gate, next, ofType, untilAbort } from "../support/events.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { activityTypes, patchesIn, resetBefore } from "../support/history.ts";
import { call, finished, Order, obedient, order, plan, play, refundTool, untilRequest } from "./support.ts";

const by = { by: "dana" };
const refund = call("refund");
const kinds = (calls: { status: string; error?: { kind: string } }[]) =>
  calls.map(({ status, error }) => error?.kind ?? status);

describe("a once call that is asked for again", () => {
  test("runs once for a user message, in one step or in many, however it is spelled", async ({ start }) => {
    const { tool, runs } = refundTool({
      input: Order.extend({ notify: z.boolean().default(true), ref: z.number().default(Math.random) }),
    } as never);
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const respelled = [
      call("refund", { amount: "5", orderId: "A1" }),
      call("refund", { notify: true, amount: 5, order_id: "A1" }),
    ];
    const { chat, calls, told } = await play(world, [[refund, refund], respelled, call("refund", order(6))]);

    expect(kinds(calls)).toEqual(["ok", "already_done", "already_done", "already_done", "ok"]);
    expect(calls[1]!.status).toBe("denied");
    expect(told[1]).toMatchObject({ error: "already_done", result: { refunded: 5 } });
    expect(runs.map(({ amount }) => amount)).toEqual([5, 6]);

    expect((await chat.ask(plan(refund))).calls[0]!.status).toBe("ok");
    expect((await play(world, [refund])).statuses).toEqual(["ok"]);
    await expect(chat.ask(plan(...Array(9).fill(call("refund", order(7)))))).rejects.toMatchObject({
      reason: "repeating",
    });
    expect(runs.map(({ amount }) => amount)).toEqual([5, 6, 5, 5, 7]);
  });

  test("needs no approval in the next turn while a dead worker hides the first one's outcome", async ({ start }) => {
    let beforeOutcome = async (): Promise<unknown> => undefined;
    const { tool } = refundTool({ run: () => beforeOutcome().then(() => "Paid.") });
    const { chat, temporal } = await start({ model: obedient, agent: { tools: { refund: tool } } });
    await chat.ask(plan(refund));
    const query = `WorkflowId STARTS_WITH '${claimPrefixOf(chat.workflowId)}'`;
    const { workflowId } = await vi.waitUntil(
      async () => (await collect(temporal.workflow.list({ query })))[0],
      30_000,
    );
    // On a queue of its own, the claim's task goes to this test. Signals stay out of its history until that times out.
    const name = randomUUID();
    await temporal.workflow.start("outlastClaim", {
      workflowId,
      taskQueue: name,
      args: [{ version: 1, holders: [] }],
      workflowTaskTimeout: "3s",
      workflowIdConflictPolicy: "TERMINATE_EXISTING",
    });
    const poll = () => temporal.workflowService.pollWorkflowTaskQueue({ namespace: "default", taskQueue: { name } });
    beforeOutcome = () => temporal.withDeadline(Date.now() + 45_000, poll);
    expect(kinds((await chat.ask(plan(refund))).calls)).toEqual(["ok"]);
    beforeOutcome = async () => undefined;

    const events = await chat.send(plan(refund)).then((turn) => turn.events());
    for await (const event of events) expect(event).not.toHaveProperty("request");
    expect(kinds(await finished(chat))).toEqual(["ok", "ok", "ok"]);
  });

  test("asks its approver once, through a rollover too", async ({ start }) => {
    const { tool, runs } = refundTool({ needsApproval: true });
    const world = await start({ model: obedient, config: { rolloverEvents: 40 }, agent: { tools: { refund: tool } } });
    const { chat, turn, request } = await untilRequest(world.chat, [refund, refund], refund);
    while ((await world.histories()).length < 2) await chat.send("Any news?");
    await chat.approve(request.id, by);

    await turn.answer();
    expect(kinds(await finished(chat))).toEqual(["ok", "already_done", "already_done"]);
    expect(ofType(await chat.transcript(), "request_opened")).toHaveLength(1);
    expect(runs).toHaveLength(1);
  });

  test("runs once among sub-agents, their caller and its hooks", async ({ world: open }) => {
    const { tool, runs } = refundTool();
    const hookErrors: string[] = [];
    const world = await open({ model: obedient });
    const agent = {
      tools: { refund: tool, clerk: agentTool("clerk") },
      afterTurn: ({ call }: any) => call("refund", order()).catch(({ kind }: any) => hookErrors.push(kind)),
    };
    await world.addWorker({ agent, config: { agents: { clerk: { model: world.model(), tools: { refund: tool } } } } });
    const clerk = call("clerk", { task: plan(refund) });
    const { calls } = await play(world, [[clerk, clerk], refund]);

    expect(kinds(calls)).toEqual(["ok", "ok", "already_done"]);
    expect(hookErrors).toEqual(["already_done"]);
    expect(runs).toHaveLength(1);
  });

  test("runs again if the first provably changed nothing, or if its tool is repeatable", async ({ start }) => {
    const { tool, runs } = refundTool({
      retry: { ...QUICK_RETRY, attempts: 2 },
      run() {
        if (runs.length <= 3) throw runs.length === 1 ? new ToolError("Closed.") : new RetryableError("Busy.");
        return "Paid.";
      },
    });
    const roll = refundTool({ repeatable: true });
    const garbled = refundTool({ output: z.string() });
    const tools = { refund: tool, roll: roll.tool, garbled: garbled.tool };
    const world = await start({ model: obedient, agent: { tools } });

    const failing = await play(world, [refund, refund, refund, refund]);
    expect(kinds(failing.calls)).toEqual(["failed", "failed", "ok", "already_done"]);
    expect((await play(world, [[call("roll"), call("roll")], call("roll")])).statuses).toEqual(["ok", "ok", "ok"]);
    expect(kinds((await play(world, [call("garbled"), call("garbled")])).calls)).toEqual([
      "bad_result",
      "already_done",
    ]);
    expect([runs.length, roll.runs.length, garbled.runs.length]).toEqual([4, 3, 1]);
  });

  test("does not run after a reset, to an earlier turn or into the call itself", async ({ start }) => {
    const [began, bank] = [gate(), gate()];
    const { tool, runs } = refundTool({
      run({ amount }) {
        if (amount === 9) began.open();
        return amount === 9 ? bank.opened.then(() => "Paid.") : "Paid.";
      },
    });
    const roll = refundTool({ repeatable: true });
    const world = await start({ model: obedient, agent: { tools: { refund: tool, roll: roll.tool } } });
    const { chat, temporal } = world;
    await chat.ask(plan([refund, call("roll")]), { messageId: "m1" });
    await chat.ask(plan(refund), { messageId: "m2" });
    await resetBefore(temporal, chat.workflowId, "outlast.model");
    const anew = (await world.addClient()).conversationOf(chat.workflowId);
    await next(anew, "turn_ended", ({ turn }) => turn === "m2");
    expect(kinds(await finished(anew))).toEqual(["already_done", "already_done", "already_done"]);
    expect([runs.length, roll.runs.length]).toEqual([2, 1]);

    const other = world.newChat();
    await other.send(plan(call("refund", order(9))), { messageId: "m1" });
    await began.opened;
    await resetBefore(temporal, other.workflowId, "refund");
    bank.open();
    const { calls } = await (await world.addClient()).conversationOf(other.workflowId).turn("m1").answer();
    expect(calls).toMatchObject([{ status: "denied" }]);
    expect(runs).toHaveLength(3);
  });

  test("in a child that had ended before a reset gives that child's result", async ({ start }) => {
    const { tool, runs } = refundTool();
    const tools = { refund: tool, slow: { ...tool, background: { after: "1m" as const } }, clerk: agentTool("agent") };
    const world = await start({ model: obedient, agent: { tools } });
    const steps = [call("slow"), call("clerk", { task: plan(refund) })];
    await world.chat.ask(plan(steps), { messageId: "m1" });
    await resetBefore(world.temporal, world.chat.workflowId, "outlast.model");

    const chat = (await world.addClient()).conversationOf(world.chat.workflowId);
    await chat.turn("m1").answer();
    expect(kinds(await finished(chat))).toEqual(["already_done", "ok"]);
    expect(runs).toHaveLength(2);
  });

  test("in such a child gives its result also if a rollover comes first", async ({ start }) => {
    const { tool, runs } = refundTool({ effect: "idempotent", background: { after: "1m" } });
    const tools = { slow: tool, look: refundTool({ effect: "read", inline: false }).tool };
    const world = await start({ model: obedient, agent: { tools }, config: { rolloverEvents: 40 } });
    const looks = [1, 2, 3, 4].map((amount) => call("look", order(amount)));
    await world.chat.ask(plan(...looks, call("slow")), { messageId: "m1" });
    const [first, ...later] = await world.histories(world.chat);
    expect(activityTypes(later)).toContain("slow");
    await resetBefore(
      world.temporal,
      world.chat.workflowId,
      "outlast.model",
      0,
      startOf(first!).originalExecutionRunId!,
    );

    const chat = (await world.addClient()).conversationOf(world.chat.workflowId);
    await chat.turn("m1").answer();
    expect((await finished(chat)).at(-1)).toMatchObject({ tool: "slow", status: "ok", result: { refunded: 5 } });
    expect(runs).toHaveLength(1);
  });

  test("needs an approval after an interrupt has left the first unknown", async ({ start }) => {
    const began = gate();
    const { tool, runs } = refundTool({
      run(_, { signal }) {
        began.open();
        return runs.length === 1 ? untilAbort(signal) : "Paid.";
      },
    });
    const { chat } = await start({ model: obedient, agent: { tools: { refund: tool } } });
    await chat.send(plan(refund));
    await began.opened;
    const turn = await chat.send(plan(refund, refund), { whenBusy: "interrupt" });
    const { request } = await next(turn, "request_opened");
    expect(request).toMatchObject({ kind: "approval", reason: expect.stringContaining("may have taken effect") });
    expect(runs).toHaveLength(1);

    await chat.approve(request.id, by);
    await turn.answer();
    expect(kinds(await finished(chat))).toEqual(["unknown_outcome", "ok", "already_done"]);
    expect(runs).toHaveLength(2);
  });

  test("does not run if the first ends while the model is answering the message that was sent again", async ({
    start,
  }) => {
    const [banks, asked, ended] = [0, 1, 2].map(() => [gate(), gate()]) as ReturnType<typeof gate<void>>[][];
    const { tool, runs } = refundTool({ run: ({ amount }) => banks![amount]!.opened.then(() => "Paid.") });
    const { newChat } = await start({
      agent: { tools: { refund: tool, slow: { ...tool, background: { after: "50ms" } } } },
      async model(request) {
        const [, tool, n] = /^Again (\w+) (\d)/.exec(request.text) ?? [];
        if (!tool || request.step > 0) return obedient(request);
        asked![Number(n)]!.open();
        await ended![Number(n)]!.opened;
        return { calls: [call(tool, order(Number(n)))] } as never;
      },
    });
    for (const [n, name] of ["refund", "slow"].entries()) {
      const chat = newChat();
      const first = await chat.send(plan(call(name, order(n))));
      await expect.poll(() => runs).toHaveLength(n + 1);
      if (name === "slow") await first.answer();
      const turn = await chat.send(`Again ${name} ${n}`, { whenBusy: "interrupt" });
      await asked![n]!.opened;
      banks![n]!.open();
      await (name === "slow" ? expect.poll(() => chat.children()).toEqual([]) : next(chat, "call_resolved"));
      ended![n]!.open();
      expect((await turn.answer()).calls).toMatchObject([{ status: "denied" }]);
    }
    expect(runs).toHaveLength(2);
  });

  test("by a hook gives the first result after a reset, and an unknown one stops no later message", async ({
    start,
  }) => {
    const { tool, runs } = refundTool({
      run: () => (runs.length === 2 ? Promise.reject(new Error("Lost.")) : `Note ${runs.length}`),
    });
    const world = await start({
      agent: { tools: { refund: tool }, beforeTurn: ({ call }) => call<string>("refund", order()) },
    });
    await world.chat.ask("One", { messageId: "m1" });
    await resetBefore(world.temporal, world.chat.workflowId, "outlast.hook");
    const chat = (await world.addClient()).conversationOf(world.chat.workflowId);
    await chat.turn("m1").answer();
    expect(world.mock.requests.map(({ messages }) => JSON.stringify(messages).includes("Note 1"))).toEqual([
      true,
      true,
    ]);

    await expect(chat.ask("Two")).rejects.toMatchObject({ reason: "hook_failed" });
    expect((await chat.ask("Three")).text).toBe("Done.");
    expect(runs).toHaveLength(3);
  });

  test("waits for one in the background, whose result's turn cannot repeat it either", async ({ start }) => {
    const bank = gate();
    const { tool, runs } = refundTool({ background: { after: "50ms" }, run: () => bank.opened.then(() => "Paid.") });
    let asksAgain = true;
    const { chat } = await start({
      agent: { tools: { refund: tool } },
      model(request) {
        const isResult = `${request.messages.at(-1)!.texts}`.includes("has ended as");
        if (!isResult) return obedient(request);
        const reply = asksAgain ? { calls: [refund] } : "Done.";
        asksAgain = false;
        return reply as never;
      },
    });
    await chat.ask(plan(refund, refund));
    bank.open();

    await expect.poll(async () => kinds(await finished(chat))).toEqual(["ok", "already_done", "already_done"]);
    expect(runs).toHaveLength(1);
  });

  test("opens one request if its result comes from outside, and is listed if none comes", async ({ start }) => {
    const sign = defineTool({ description: "Sign.", input: Order, effect: "once" });
    const world = await start({ model: obedient, agent: { tools: { sign } } });
    const respelled = call("sign", { ...order(), amount: "5" });
    const { chat, turn, request } = await untilRequest(world.chat, [call("sign"), respelled], call("sign"));
    await chat.resolve(request.id, "Signed.");
    await turn.answer();
    expect(kinds(await finished(chat)).sort()).toEqual(["already_done", "already_done", "ok"]);
    expect(ofType(await chat.transcript(), "request_opened")).toHaveLength(1);

    await (await untilRequest(chat, call("sign"))).turn.cancel();
    await expect.poll(() => chat.unsettled()).toMatchObject([{ tool: "sign", input: order() }]);
    expect((await untilRequest(chat, call("sign"))).request.kind).toBe("approval");
  });
});

test("a step with only reads takes no claim, and leaves no patch marker but the fence", async ({ start }) => {
  const look = defineTool({ description: "Look.", input: Order, effect: "read", run: () => "Found." });
  const world = await start({ model: obedient, agent: { tools: { look, refund: refundTool().tool } } });
  const { chat, statuses } = await play(world, [[call("look"), call("look")]]);
  const histories = await world.histories(chat);
  const markers = histories[0]!.events!.flatMap((event) => event.markerRecordedEventAttributes?.markerName ?? []);

  expect(statuses).toEqual(["ok", "ok"]);
  expect(activityTypes(histories)).toEqual(["outlast.model", "look", "look", "outlast.model"]);
  expect(markers).toEqual(["core_patch", "core_local_activity"]);
  expect(patchesIn(histories)).toEqual(["after-0.1"]);
});

test("an idempotent call keeps its key until another effect comes between", async ({ world: open }) => {
  const keys: string[] = [];
  const set = defineTool({
    description: "Set.",
    input: Order,
    effect: "idempotent",
    run({ amount }, { idempotencyKey }) {
      if (amount === 0) throw new ToolError("Refused.");
      keys.push(idempotencyKey);
    },
  });
  const look = defineTool({ description: "Look.", input: Order, effect: "read", run: () => "Found." });
  const tools = {
    set,
    look,
    refund: refundTool().tool,
    keyed: { ...set, key: ({ order_id }: any) => order_id },
    roll: { ...set, repeatable: true },
    clerk: agentTool("agent"),
  };
  const world = await open({ model: obedient });
  await world.addWorker({ agent: { tools } });
  /** The keys that the steps ran with, each as the place of its first use. */
  const pattern = async (...plans: Parameters<typeof play>[1][]) => {
    keys.length = 0;
    for (const steps of plans) await world.chat.ask(plan(...steps));
    return keys.map((key) => keys.indexOf(key));
  };
  const [on, off, refused] = [1, 2, 0].map((amount) => call("set", order(amount))) as [object, object, object];
  const clerk = (...steps: object[]) => call("clerk", { task: plan(...steps) });

  const respelled = call("set", { amount: "1", order_id: "A1" });
  expect(await pattern([[on, on], call("look"), refused, respelled])).toEqual([0, 0, 0]);
  expect(await pattern([on, off, on, refund, on, on])).toEqual([0, 1, 2, 3, 3]);
  expect(await pattern([on], [on])).toEqual([0, 1]);
  expect(await pattern([on, [clerk(on), clerk(on)], on, clerk(off), on])).toEqual([0, 0, 0, 0, 4, 5]);
  expect(await pattern([call("keyed"), refund], [call("keyed", order(6))])).toEqual([0, 0]);
  expect(await pattern([call("roll"), call("roll")])).toEqual([0, 1]);
  expect(await pattern([refund, on, refund, on])).toEqual([0, 0]);

  keys.length = 0;
  const { chat } = await play(world, [[refund, on], off, on]);
  await resetBefore(world.temporal, chat.workflowId, "outlast.model");
  await next((await world.addClient()).conversationOf(chat.workflowId), "turn_ended");
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 1, 2, 0, 1, 2]);
});
