import type { Request, RequestContext } from "outlast";
import { describe, expect } from "vitest";
import { gate, next, ofType, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { activityTypes, taskFailures } from "../support/history.ts";
import { call, finished, obedient, order, plan, refundTool, toldOf, untilRequest } from "./support.ts";

const by = { by: "dana" };

describe("an approval", () => {
  test("is one decision for each call, while siblings run once and messages wait", async ({ start }) => {
    const [refund, look] = [refundTool({ needsApproval: ({ amount }) => amount > 1 }), refundTool({ effect: "read" })];
    const world = await start({ model: obedient, agent: { tools: { refund: refund.tool, look: look.tool } } });
    const { chat, temporal } = world;
    const refunds = [order(1), { orderId: "A1", amount: "20" }, order(30)].map((input) => call("refund", input));
    const { turn, text } = await untilRequest(chat, [call("look"), ...refunds]);
    await expect.poll(() => chat.requests()).toHaveLength(2);
    await expect.poll(() => finished(chat)).toHaveLength(2);
    const [small, large] = (await chat.requests()).sort((a, b) => a.callId.localeCompare(b.callId));
    const meanwhile = await chat.send("Any news?");

    expect(small).toMatchObject({ kind: "approval", tool: "refund", input: order(20) });
    expect((await temporal.workflow.getHandle(chat.workflowId).describe()).raw.pendingActivities).toEqual([]);
    await expect(chat.result(small!.callId)).rejects.toMatchObject({ code: "not_found" });
    await chat.approve(small!.id, { by: "dana", reason: "Has a receipt." });
    await expect.poll(() => refund.runs).toEqual([order(1), order(20)]);
    await chat.deny(large!.id, { by: "eli", reason: "Too much." });

    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok", "ok", "denied"]);
    expect(toldOf(world, text)[3].message).toBe("Not run: eli denied it: Too much.");
    expect((await finished(chat))[2]!.mends).toHaveLength(2);
    expect(ofType(await chat.transcript(), "request_answered")).toMatchObject([
      { requestId: small!.id, verdict: "approved", by: "dana", reason: "Has a receipt." },
      { requestId: large!.id, verdict: "denied", by: "eli", reason: "Too much." },
    ]);
    expect([look.runs.length, refund.runs.length]).toEqual([1, 2]);
    expect((await meanwhile.answer()).text).toBe("Done.");
  });

  test("may edit the arguments, which pass the schema and the rules again", async ({ start }) => {
    const { tool, runs } = refundTool({ needsApproval: true, check: ({ amount }) => amount <= 50 || "Over 50." });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const approveWith = async (input: any) => {
      const { chat, turn, request, text } = await untilRequest(world.newChat(), call("refund"));
      await expect(chat.approve(request.id, { ...by, input: null })).rejects.toMatchObject({ code: "invalid_input" });
      await chat.approve(request.id, { ...by, input });
      return { ...(await turn.answer()).calls[0], told: toldOf(world, text)[0] };
    };

    expect(await approveWith(order(3))).toMatchObject({
      status: "ok",
      input: order(3),
      told: { note: expect.stringContaining("dana approved it with other arguments"), result: { refunded: 3 } },
    });
    expect(await approveWith({ amount: 3 })).toMatchObject({ status: "invalid" });
    expect(await approveWith(order(99))).toMatchObject({ status: "denied", told: { message: "Not run: Over 50." } });
    expect(runs).toEqual([order(3)]);
  });

  test("has one winner among racing decisions, and refuses the wrong kind of answer", async ({ start }) => {
    const { tool, runs } = refundTool({ needsApproval: true });
    const { chat, addClient } = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const rival = (await addClient()).conversationOf(chat.workflowId);
    const { turn, request } = await untilRequest(chat, call("refund"));

    await expect(chat.approve("req_0", by)).rejects.toMatchObject({ code: "not_found" });
    await expect(chat.approve(request.id, {} as never)).rejects.toMatchObject({ code: "invalid_input" });
    await expect(chat.settle(request.id, { ...by, happened: true })).rejects.toThrow("approve or deny");
    const [approval, denial] = await Promise.allSettled([
      chat.approve(request.id, by),
      rival.deny(request.id, { by: "eli" }),
    ]);

    const isApproved = approval.status === "fulfilled";
    expect(isApproved ? denial : approval).toMatchObject({
      reason: {
        code: "already_answered",
        message: expect.stringContaining(isApproved ? "approved, by dana" : "denied, by eli"),
      },
    });
    expect((await turn.answer()).calls[0]!.status).toBe(isApproved ? "ok" : "denied");
    expect(runs).toHaveLength(isApproved ? 1 : 0);
  });

  test("ends without a run when it expires, its turn is cancelled or its conversation ends", async ({ start }) => {
    const { tool, runs } = refundTool({ needsApproval: true });
    const world = await start({
      model: obedient,
      agent: { requestTimeout: "1s", tools: { brief: tool, patient: { ...tool, requestTimeout: "30d" } } },
    });
    const [expired, cancelled, ended] = await Promise.all(
      ["brief", "patient", "patient"].map((name) => untilRequest(world.newChat(), call(name))),
    );

    expect((await expired!.turn.answer()).calls[0]!.status).toBe("denied");
    expect(toldOf(world, expired!.text)[0].message).toBe("Not run: nobody approved it in time.");
    await expect(expired!.chat.approve(expired!.request.id, by)).rejects.toThrow("already expired");
    expect(Date.parse(ended!.request.expiresAt) - Date.now()).toBeGreaterThan(29 * 86_400_000);

    await cancelled!.chat.cancel();
    expect((await turnError(cancelled!.turn.answer())).partial.calls[0]!.status).toBe("cancelled");
    expect(await cancelled!.chat.requests()).toEqual([]);

    await ended!.chat.end();
    expect((await ended!.turn.answer()).calls[0]!.status).toBe("denied");
    await expect(ended!.chat.approve(ended!.request.id, by)).rejects.toMatchObject({ code: "ended" });
    expect(runs).toEqual([]);
  });

  test.concurrent("waits through rollovers and a new worker, and keeps its deadline", async ({ start, expect }) => {
    const [refund, look] = [refundTool({ needsApproval: true }), refundTool({ effect: "read" })];
    const resolved: string[] = [];
    const notified: string[] = [];
    const setup = (worker: string) => ({
      config: { rolloverEvents: 40 },
      agent: {
        onRequest: ({ id }: Request) => notified.push(id),
        async tools() {
          resolved.push(worker);
          return { refund: refund.tool, look: look.tool, brief: { ...refund.tool, requestTimeout: "6s" as const } };
        },
      },
    });
    const world = await start({ model: obedient, ...setup("old") });
    const { chat, histories } = world;
    const { turn } = await untilRequest(chat, [call("look"), call("refund"), call("brief")]);
    await expect.poll(() => notified).toHaveLength(2);
    const request = (await chat.requests()).find(({ tool }) => tool === "refund")!;
    const queued = [];
    while ((await histories()).length < 3) queued.push(await chat.send("Any news?"));

    await world.worker.shutdown();
    await world.addWorker(setup("new"));
    await next(turn, "request_answered", ({ verdict }) => verdict === "expired");
    await expect
      .poll(() => world.client.requests())
      .toEqual([{ workflowId: chat.workflowId, owner: await chat.owner(), ...request }]);
    await chat.approve(request.id, by);

    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok", "denied"]);
    expect(resolved.slice(0, 2)).toEqual(["old", "new"]);
    for (const each of queued) expect((await each.answer()).text).toBe("Done.");
    expect([look.runs.length, refund.runs.length, notified.length]).toEqual([1, 1, 2]);
    expect(taskFailures(await histories())).toEqual([]);
  });

  test("is listed across conversations, and told to onRequest until the hook succeeds", async ({ start }) => {
    const heard: (Request & RequestContext)[] = [];
    const slow = gate();
    const { client, newChat } = await start({
      model: obedient,
      agent: {
        tools: { refund: refundTool({ needsApproval: true }).tool },
        async onRequest(request, context) {
          if (heard.push({ ...request, ...context }) === 1) throw new Error("The chat is down.");
          await slow.opened;
        },
      },
    });
    const first = await untilRequest(newChat({ actor: { id: "u1" } }), call("refund"));
    await expect.poll(() => heard).toHaveLength(2);
    expect(heard[1]).toMatchObject({ ...first.request, actor: { id: "u1" }, workflowId: first.chat.workflowId });
    const second = await untilRequest(newChat(), call("refund"));

    await expect.poll(() => client.requests()).toHaveLength(2);
    for (const { workflowId, id } of await client.requests()) await client.conversationOf(workflowId).approve(id, by);
    for (const { turn } of [first, second]) expect((await turn.answer()).calls[0]!.status).toBe("ok");
    expect(await client.requests()).toEqual([]);
    slow.open();
  });

  test("is told to onRequest after the hook was out for all its attempts, through rollovers too", async ({ world }) => {
    const opened = await world({ model: obedient });
    const [asked, heard] = [gate(), [] as string[]];
    const tools = { refund: refundTool({ needsApproval: true }).tool };
    const config = { rolloverEvents: 40, deployGrace: "100ms" } as const;
    const agent = { tools, onRequest: ({ id }: Request) => heard.push(id) };
    const first = await opened.addWorker({
      agent: { ...agent, beforeTurn: () => asked.open() ?? new Promise(() => {}) },
      config,
    });
    const turn = await opened.chat.send(plan(call("refund")));
    await asked.opened;
    await first.shutdown();
    const without = await opened.addWorker({ agent: { tools, beforeTurn() {} }, config });
    const { request } = await next(turn, "request_opened");
    const runsThatTried = async () =>
      (await opened.histories()).filter((history) => activityTypes([history]).includes("outlast.notify")).length;
    await expect.poll(runsThatTried).toBeGreaterThan(1);

    await without.shutdown();
    await opened.addWorker({ agent, config });
    await expect.poll(() => heard).toEqual([request.id]);
    expect(taskFailures(await opened.histories())).toEqual([]);
  });
});
