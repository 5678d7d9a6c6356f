import type { WorkflowClientInterceptor } from "@temporalio/client";
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { agentTool, ToolError } from "outlast";
import { openAudit } from "outlast/client";
import { describe, expect } from "vitest";
import { z } from "zod";
import { trailOn } from "../audit/support.ts";
import { KEYS } from "../histories/stored.ts";
import { gate, next, ofType, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { resetBefore, taskFailures } from "../support/history.ts";
import {
  call,
  finished,
  obedient,
  order,
  plan,
  play,
  refundTool,
  renumbered,
  settledEarly,
  toldOf,
  untilRequest,
} from "./support.ts";

const by = { by: "dana" };
const refund = call("refund");
const hangUp = () => Promise.reject(new Error("socket hang up"));

describe("an unknown outcome stays listed until it is settled", () => {
  test("after its turn, and the model and the claim then have the result", async ({ start }) => {
    const id = crypto.randomUUID();
    const { tool, runs } = refundTool({ key: () => id, run: hangUp });
    const notified: string[][] = [];
    const onRequest = (request: { id: string }, { workflowId }: { workflowId: string }) =>
      void notified.push([request.id, workflowId]);
    const world = await start({ model: obedient, agent: { tools: { refund: tool }, onRequest } });
    const { chat, calls } = await play(world, [refund], { id: "u1" });
    const { workflowId } = chat;

    await expect.poll(() => world.client.requests()).toHaveLength(1);
    const [request] = await world.client.requests();
    expect(request).toMatchObject({
      kind: "unknown",
      workflowId,
      owner: "u1",
      callId: calls[0]!.callId,
      input: order(),
    });
    expect(await chat.requests()).toEqual([]);
    await expect.poll(() => notified).toEqual([[request!.id, workflowId]]);
    await expect(chat.approve(request!.id, by)).rejects.toThrow("Answer it with settle");
    await expect(world.chat.settle(request!.id, { ...by, happened: true })).rejects.toMatchObject({
      code: "not_found",
    });

    await chat.settle(request!.id, { ...by, happened: true, result: "Receipt 7." });
    await expect(chat.settle(request!.id, { ...by, happened: false })).rejects.toMatchObject({
      code: "already_answered",
    });
    expect(await world.client.requests()).toEqual([]);
    expect(await next(chat, "call_resolved")).toMatchObject({ callId: calls[0]!.callId, result: "Receipt 7." });
    await chat.ask(plan(refund));
    expect(toldOf(world, plan(refund)).at(-1)).toMatchObject({ error: "already_done", result: "Receipt 7." });
    expect(JSON.stringify(world.mock.requests.at(-1)!.messages)).toContain("dana found that the call took effect");
    expect(runs).toHaveLength(1);
  });

  test("when a Stop ends the turn that held it", async ({ start }) => {
    const { tool } = refundTool({ onUnknown: "hold", run: hangUp });
    const world = await start({ model: obedient, agent: { tools: { refund: tool } } });
    const { chat, turn, request } = await untilRequest(world.chat, refund);
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    expect(await world.client.requests()).toMatchObject([{ id: request.id }]);
    await turn.cancel();
    await turnError(turn.answer());

    expect(await world.client.requests()).toMatchObject([{ id: request.id, kind: "unknown" }]);
    await chat.settle(request.id, { ...by, happened: false });
    const { error } = await next(chat, "call_finished", ({ status }) => status === "error");
    expect(error!.message).toContain("dana found that the call did not take effect");
    expect(await world.client.requests()).toEqual([]);
  });

  test("of a run that has ended, a sub-agent, a hook or the background, and the audit hears of each", async ({
    world: open,
    folder,
  }) => {
    const { tool } = refundTool({ run: hangUp });
    const world = await open({ model: obedient, settings: { keys: KEYS } as never });
    const agent = {
      tools: { refund: tool, slow: { ...tool, background: { after: "1m" as const } }, clerk: agentTool("agent") },
      afterTurn: ({ call, workflowId }: any) =>
        workflowId.includes("/sub-") ? undefined : call("refund", order(4)).catch(() => {}),
    };
    await world.addWorker({ agent }, { audit: folder });
    const steps = [
      call("refund", order(1)),
      call("slow", order(2)),
      call("clerk", { task: plan(call("refund", order(3))) }),
    ];
    const id = crypto.randomUUID();
    await world.client.run("agent", plan(steps), { id });

    await expect.poll(() => world.client.requests()).toHaveLength(4);
    const requests = (await world.client.requests()).sort((a: any, b: any) => a.input.amount - b.input.amount);
    expect(requests.map(({ workflowId, agent }) => [workflowId, agent])).toEqual(
      [undefined, undefined, "agent", undefined].map((agent) => [`agent/${id}`, agent]),
    );
    await world.temporal.workflow.getHandle(`agent/${id}`).result();
    for (const { workflowId, id } of requests)
      await world.client.conversationOf(workflowId).settle(id, { ...by, happened: true });

    expect(await world.client.requests()).toEqual([]);
    const trail = await openAudit({ audit: folder, keys: KEYS });
    const decisions = (await trail.list()).filter(({ kind }) => kind === "decision");
    await trail.close();
    expect(decisions).toMatchObject(requests.map(({ id }) => ({ requestId: id, approver: "dana", happened: true })));
  });

  test("when a reset takes its call back, and the audit still hears of the settlement", async ({
    world: open,
    folder,
    defer,
  }) => {
    const { tool } = refundTool({ run: hangUp });
    const settled = gate();
    let replies = 0;
    const model = () =>
      ++replies === 1 ? { calls: [refund] } : replies === 2 ? "Done." : settled.opened.then(() => "No.");
    const world = await open({ model: model as never, settings: { keys: KEYS } as never });
    await world.addWorker({ agent: { tools: { refund: tool } } }, { audit: folder });
    await world.chat.ask("Refund it.", { messageId: "m1" });
    await resetBefore(world.temporal, world.chat.workflowId, "outlast.model");

    const chat = (await world.addClient()).conversationOf(world.chat.workflowId);
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    await chat.settle((await chat.unsettled())[0]!.id, { ...by, happened: true });
    settled.open();
    await chat.turn("m1").answer();

    expect((await chat.transcript()).map(({ type }) => type)).toEqual(["turn_started", "model_replied", "turn_ended"]);
    const trail = await trailOn(folder, defer, { keys: KEYS });
    await expect.poll(() => trail.list()).toContainEqual(expect.objectContaining({ kind: "decision", happened: true }));
  });

  test("and a reset does not make a settled background call unknown again", async ({ start }) => {
    const { tool, runs } = refundTool({ background: { after: "1m" }, run: hangUp });
    const { chat, temporal } = await start({ model: obedient, agent: { tools: { refund: tool } } });
    await chat.ask(plan(refund), { messageId: "m1" });
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    await chat.settle((await chat.unsettled())[0]!.id, { ...by, happened: false });
    await resetBefore(temporal, chat.workflowId, "outlast.model");

    await chat.turn("m1").answer();
    expect(ofType(await chat.transcript(), "call_finished")).toMatchObject([
      { status: "error", error: { message: "dana found that the call did not take effect." } },
    ]);
    expect(runs).toHaveLength(1);
  });

  test("under the id that a reset has given its background call", async ({ start }) => {
    const { options, play, runs } = renumbered();
    const world = await start(options);
    expect(await play(world)).toMatchObject({ callId: "call_2_1" });
    expect(ofType(await world.chat.transcript(), "call_resolved")).toMatchObject([{ callId: "call_3_1" }]);
    expect(runs).toHaveLength(1);
  });

  test("and a rollover keeps a settlement that came before the turn had read the call's result", async ({ start }) => {
    const bank = gate();
    const slow = refundTool({ background: { after: "1ms" }, run: () => bank.opened.then(hangUp) }).tool;
    const agent = { tools: { slow, gated: refundTool({ effect: "read", needsApproval: true }).tool } };
    const { chat, temporal, histories } = await start({ model: obedient, agent, config: { rolloverEvents: 100 } });
    const { turn, request } = await untilRequest(chat, call("slow"), call("gated"));
    bank.open();
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    await chat.settle((await chat.unsettled())[0]!.id, { ...by, happened: false });
    const runs = (await histories()).length;
    while ((await histories()).length === runs) await temporal.workflow.getHandle(chat.workflowId).signal("ping");

    await chat.approve(request.id, by);
    await turn.answer();
    const ends = ofType(await chat.transcript(), "call_finished").filter(({ tool }) => tool === "slow");
    expect(ends.map(({ status }) => status)).toEqual(["unknown", "error"]);
  });

  test("when its conversation is terminated in mid-call, until the tool itself says", async ({ start }) => {
    const [began, bank] = [gate(), gate()];
    const { tool } = refundTool({
      timeout: "2s",
      async run() {
        began.open();
        await bank.opened;
        throw new ToolError("The card is closed.");
      },
    });
    const { chat, client, temporal } = await start({ model: obedient, agent: { tools: { refund: tool } } });
    await chat.send(plan(refund));
    await began.opened;
    await temporal.workflow.getHandle(chat.workflowId).terminate();

    await expect.poll(() => client.requests()).toMatchObject([{ kind: "unknown", workflowId: chat.workflowId }]);
    bank.open();
    await expect.poll(() => client.requests()).toEqual([]);
  });
});

test("a late failure that overtakes its call's outcome ends the call once", async ({ start }) => {
  const [asked, heard] = [gate(), gate()];
  const id = crypto.randomUUID();
  const { tool } = refundTool({
    timeout: "3s",
    key: () => id,
    run: () => asked.opened.then(() => Promise.reject(new ToolError("The card is closed."))),
    reconcile() {
      asked.open();
      return heard.opened.then(() => undefined);
    },
  });
  const { chat, client, temporal, histories } = await start({ model: obedient, agent: { tools: { refund: tool } } });
  const turn = await chat.send(plan(refund));
  await asked.opened;
  const { callId } = await next(turn, "call_started");
  const error = { kind: "failed", message: "The card is closed." };
  // As a claim passes it on, if its workflow had listed the call.
  const late = { turn: turn.messageId, callId, tool: "refund", result: null, error, requestId: "req_0" };
  await temporal.workflow.getHandle(chat.workflowId).signal("late", late);
  await expect.poll(() => client.key("refund", id).holders()).toEqual([]);
  heard.open();

  await turn.answer();
  expect(await finished(chat)).toMatchObject([{ status: "error", error }]);
  expect(taskFailures(await histories())).toEqual([]);
});

test("a settled result passes the tool's output schema, toModel and the guardrail", async ({ start }) => {
  const { tool } = refundTool({
    onUnknown: "hold",
    output: z.object({ receipt: z.string() }),
    toModel: ({ receipt }: any) => `Receipt ${receipt}`,
    run: hangUp,
  });
  const world = await start({
    model: obedient,
    mock: { guardrail: { block: ["secret"] } },
    modelOptions: { guardrail: { id: "g1", version: "1" } },
    agent: { tools: { refund: tool, reported: { ...tool, onUnknown: "report" } } },
  });
  const results = [{ receipt: "7" }, { receipt: 7 }, { receipt: "secret" }];
  const held = results.map(async (result, n) => {
    const { chat, turn, request, text } = await untilRequest(world.newChat(), call("refund", order(n)));
    await chat.settle(request.id, { ...by, happened: true, result });
    await turn.answer();
    const [told] = toldOf(world, text);
    return told.error ?? told.result;
  });
  const reported = results.map(async (result) => {
    const { chat } = await play(world, [call("reported")]);
    await expect.poll(() => chat.unsettled()).toHaveLength(1);
    await chat.settle((await chat.unsettled())[0]!.id, { ...by, happened: true, result });
    await next(chat, "request_answered");
    const last: any = (await chat.transcript()).at(-1);
    return last.error?.kind ?? last.result;
  });

  const expected = ["Receipt 7", "bad_result", "bad_result"];
  expect(await Promise.all([Promise.all(held), Promise.all(reported)])).toEqual([expected, expected]);
  await expect.poll(() => world.client.requests()).toEqual([]);
});

test("a settlement that the turn reads from the claim ends its call once", async ({ world: open }) => {
  const { options, play } = settledEarly();
  const world = await open({ model: obedient });
  await world.addWorker({ agent: options.agent }, options.worker);
  await play(world);
  const events = await world.chat.transcript();
  expect(ofType(events, "call_finished")).toMatchObject([{ status: "error" }]);
  expect(ofType(events, "request_answered")).toMatchObject([{ by: "dana", happened: false }]);
});

test("a settlement that comes just before the turn holds its call is the turn's, so no second one wins", async ({
  world,
}) => {
  const opened = await world({ model: obedient });
  const [listing, listed, refused] = [gate(), gate(), gate()];
  const held = refundTool({ run: hangUp, onUnknown: "hold" }).tool;
  const slowToList: ActivityInterceptorsFactory = ({ info }) => ({
    inbound: {
      async execute(input, next) {
        const result = await next(input);
        if (info.activityType !== "outlast.claim") return result;
        listing.open();
        return listed.opened.then(() => result);
      },
    },
  });
  await opened.addWorker({ agent: { tools: { held } } }, { interceptors: { activity: [slowToList] } });
  const noteRefusal: WorkflowClientInterceptor = { startUpdate: (input, next) => next(input).finally(refused.open) };
  const operator = await opened.addClient({ interceptors: { workflow: [noteRefusal] } });
  const turn = await opened.chat.send(plan(call("held")));
  await listing.opened;
  await expect.poll(() => opened.chat.unsettled()).toHaveLength(1);
  const [{ id }] = await opened.chat.unsettled();

  const settling = operator.conversationOf(opened.chat.workflowId).settle(id, { ...by, happened: true });
  await refused.opened;
  listed.open();
  await settling;
  await expect(opened.chat.settle(id, { by: "erin", happened: false })).rejects.toMatchObject({
    code: "already_answered",
  });
  expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
  const updates = (await opened.histories())
    .flatMap(({ events }) => events!)
    .flatMap((event) => event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input?.name ?? []);
  expect(updates).toContain("decide");
});
