import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { ApplicationFailure } from "@temporalio/activity";
import { activityTool, type CallContext, defineConfig, defineTool, workflowTool } from "outlast";
import { testAgent } from "outlast/testing";
import { expect, vi } from "vitest";
import { z } from "zod";
import * as shop from "../../examples/orders/activities.ts";
import orders from "../../examples/orders/outlast.config.ts";
import { ORDER, scriptedReply } from "../../examples/orders/script.ts";
import { CHAT_FOLDER, chatPython } from "../../examples/python/environment.ts";
import { call, finished, obedient, plan } from "../calls/support.ts";
import { start as startProgram } from "../support/cli.ts";
import { gate, next } from "../support/events.ts";
import { onClaude, QUICK_RETRY, test } from "../support/harness.ts";
import { resetBefore, taskFailures } from "../support/history.ts";
import { newQueue, plainWorker, usersBundle } from "./support.ts";

const python = await chatPython().catch((error) => {
  if (process.env.OUTLAST_REQUIRE_SERVICES) throw error;
  process.stderr.write(`SKIPPED: the Python worker. ${error.message}\n`);
});
const actor = { id: "u42", tenant: "acme" };
const input = z.object({ id: z.string(), currency: z.string().default("EUR") });
const common = { description: "A tool.", input, retry: QUICK_RETRY };

/** Runs the cases side by side, and reports each one that fails. */
async function all(cases: Record<string, () => Promise<unknown>>) {
  const ended = await Promise.allSettled(Object.values(cases).map((run) => run()));
  const errors = ended.flatMap((each) => (each.status === "rejected" ? each.reason : []));
  if (errors.length > 0) throw new AggregateError(errors);
}

test("a plain worker's activities and workflows serve as tools", async ({ start, defer }) => {
  const taskQueue = newQueue();
  const work = { ...common, activity: "work", taskQueue };
  const job = { ...common, workflow: "job", taskQueue, effect: "once" } as const;
  const nobody = { taskQueue: newQueue(), effect: "once" } as const;
  const tools = {
    pay: activityTool({ ...work, effect: "once", check: ({ id }) => id !== "barred" }),
    approved: activityTool({ ...work, effect: "once", needsApproval: true }),
    hasty: activityTool({ ...work, effect: "once", timeout: "300ms" }),
    look: activityTool({ ...work, effect: "read", cache: "1m" }),
    set: activityTool({ ...work, effect: "idempotent", fallback: "stale" }),
    missing: activityTool({ ...work, effect: "once", activity: "missing", retry: { ...QUICK_RETRY, attempts: 2 } }),
    unserved: activityTool({ ...work, ...nobody, queueTimeout: "300ms" }),
    queued: activityTool({ ...work, ...nobody }),
    job: workflowTool(job),
    later: workflowTool({ ...job, background: { after: "1ms" } }),
    unservedJob: workflowTool({ ...job, ...nobody, queueTimeout: "300ms" }),
  };
  const world = await start({
    model: obedient,
    agent: {
      tools,
      beforeTurn: async ({ message, call }) =>
        message === "Hook" ? JSON.stringify(await call("pay", { id: "hook" })) : undefined,
    },
  });
  const { temporal, client } = world;
  const runs: string[] = [];
  const ran = (id: string) => runs.filter((each) => each === id).length;
  const release = gate();
  const activities = {
    note: async (what: string) => void runs.push(what),
    async work(given: z.infer<typeof input>, context: CallContext) {
      const { id } = given;
      runs.push(id);
      if (id.startsWith("throw") || (id === "flaky" && ran(id) < 3)) throw new Error("Broken.");
      if (id.startsWith("declined")) throw ApplicationFailure.nonRetryable("Declined.");
      if (id.startsWith("slow")) await release.opened;
      return id === "large" ? "x".repeat(300_000) : { ...given, ...context };
    },
  };
  await plainWorker(world, defer, { taskQueue, activities, workflowBundle: await usersBundle() });
  defer(() => release.open());

  const send = async (...steps: (object | object[])[]) => {
    const chat = world.newChat({ actor });
    const turn = await chat.send(plan(...steps));
    return { chat, turn, ended: () => turn.answer().then(() => finished(chat)) };
  };
  /** The workflow of the chat's one call, once `run` has begun. */
  const childOf = async (chat: typeof world.chat, run?: string) => {
    if (run) await expect.poll(() => ran(run)).toBe(1);
    return (await vi.waitUntil(async () => (await chat.children())[0], { timeout: 30_000, interval: 500 })).workflowId;
  };
  const statusOf = async (id: string) => (await temporal.workflow.getHandle(id).describe()).status.name;

  await all({
    async pipeline() {
      const { chat, ended } = await send(
        call("pay", { id: "a" }),
        [{ id: "a" }, { id: "barred" }, {}].map((each) => call("pay", each)),
      );
      expect(await ended()).toMatchObject([
        { status: "ok", result: { id: "a", currency: "EUR", actor, idempotencyKey: expect.any(String) } },
        { error: { kind: "already_done" } },
        { error: { kind: "refused" } },
        { error: { kind: "invalid_arguments" } },
      ]);
      expect([ran("a"), ran("barred")]).toEqual([1, 0]);
      expect(await chat.children()).toEqual([]);
    },
    async approval() {
      const { chat, turn, ended } = await send(call("approved", { id: "asked" }));
      const { request } = await next(turn, "request_opened");
      await chat.approve(request.id, { by: "ann", input: { id: "edited" } });
      expect(await ended()).toMatchObject([{ result: { id: "edited" } }]);
      expect(ran("asked")).toBe(0);
    },
    async failures() {
      const calls = { pay: ["throw", "declined"], look: ["flaky", "declined-read", "large"], set: ["throw-set"] };
      const step = Object.entries(calls).flatMap(([tool, ids]) => ids.map((id) => call(tool, { id })));
      const more = ["hasty", "missing", "unserved", "unservedJob"].map((tool) => call(tool, { id: `slow-${tool}` }));
      const { chat, ended } = await send([...step, ...more], call("look", { id: "flaky" }));
      expect(await ended()).toMatchObject([
        { status: "unknown" },
        { status: "error", error: { message: "Declined." } },
        { status: "ok" },
        { status: "error" },
        { status: "ok", result: expect.stringMatching(/^.{1000,32768}$/s) },
        { status: "ok", result: "stale" },
        { status: "unknown" },
        ...Array(3).fill({ error: { kind: "unavailable" } }),
        { status: "ok" },
      ]);
      expect(["throw", "declined", "flaky", "declined-read", "throw-set"].map(ran)).toEqual([1, 1, 3, 1, 3]);
      await expect.poll(() => chat.unsettled()).toHaveLength(2);
    },
    async hook() {
      await world.newChat({ actor }).ask("Hook");
      expect(ran("hook")).toBe(1);
    },
    async cancelInQueue() {
      const { chat, turn, ended } = await send(call("queued", { id: "q" }));
      const child = temporal.workflow.getHandle(await childOf(chat));
      await expect
        .poll(async () => (await child.describe()).raw.pendingActivities?.[0]?.activityType?.name)
        .toBe("work");
      await turn.cancel();
      await expect(ended()).rejects.toMatchObject({ reason: "cancelled" });
      expect(await finished(chat)).toMatchObject([{ status: "cancelled" }]);
    },
    async resetWhileOpen() {
      const { chat, turn, ended } = await send(call("queued", { id: "q" }));
      const child = temporal.workflow.getHandle(await childOf(chat));
      await expect
        .poll(async () => (await child.describe()).raw.pendingActivities?.[0]?.activityType?.name)
        .toBe("work");
      await child.signal("ping");
      const last = async () => (await child.fetchHistory()).events!.at(-1)!;
      await expect.poll(last).toHaveProperty("workflowTaskCompletedEventAttributes.scheduledEventId");
      await temporal.workflowService.resetWorkflowExecution({
        namespace: "default",
        workflowExecution: { workflowId: child.workflowId },
        workflowTaskFinishEventId: (await last()).eventId,
        requestId: randomUUID(),
      });
      // The new run cannot know that no worker took the activity from the old one.
      await turn.cancel();
      await expect(ended()).rejects.toMatchObject({ reason: "cancelled" });
      expect(await finished(chat)).toMatchObject([{ status: "unknown" }]);
    },
    async resets() {
      const { chat, turn } = await send(call("pay", { id: "slow-reset" }));
      const child = await childOf(chat, "slow-reset");
      await resetBefore(temporal, chat.workflowId, "pay");
      expect(await childOf(chat)).toBe(child);
      await resetBefore(temporal, child, "work");
      expect((await turn.answer()).calls).toMatchObject([{ status: "unknown" }]);
      expect(ran("slow-reset")).toBe(1);
      expect(taskFailures(await world.histories({ workflowId: child }))).toEqual([]);
    },
    async workflow() {
      const { ended } = await send(["quick", "refuse"].map((id) => call("job", { id })));
      expect(await ended()).toMatchObject([
        { result: { id: "quick", actor } },
        { status: "error", error: { message: "Out of stock." } },
      ]);
    },
    async background() {
      const { chat, ended } = await send(call("later", { id: "later" }));
      await ended();
      await temporal.workflow.getHandle(`${await childOf(chat, "job later")}/workflow`).signal("finish");
      expect(await next(chat, "call_finished")).toMatchObject({ result: { id: "later" } });
    },
    async terminatedCall() {
      const { chat, ended } = await send(call("job", { id: "orphan" }));
      const child = await childOf(chat, "job orphan");
      await temporal.workflow.getHandle(child).terminate();
      expect(await ended()).toMatchObject([{ status: "unknown" }]);
      await expect.poll(() => chat.unsettled()).toMatchObject([{ tool: "job" }]);
    },
    async cancelAndDelete() {
      // Deleting also forgets its actor's cached results, which another case counts on.
      const chat = world.newChat({ actor: { id: "leaver" } });
      const turn = await chat.send(plan(call("job", { id: "stopped" })));
      const id = `${await childOf(chat, "job stopped")}/workflow`;
      await turn.cancel();
      await expect(turn.answer()).rejects.toMatchObject({ partial: { calls: [{ status: "unknown" }] } });
      await expect.poll(() => statusOf(id)).toBe("CANCELLED");
      expect((await chat.delete()).kept).toContainEqual(expect.objectContaining({ what: "workflow", id }));
    },
  });

  // An activity that never heartbeats hears of no cancel. Its result still arrives.
  const { chat, turn } = await send(call("pay", { id: "slow-late" }));
  await expect.poll(() => ran("slow-late")).toBe(1);
  await turn.cancel();
  await expect(turn.answer()).rejects.toMatchObject({ partial: { calls: [{ status: "unknown" }] } });
  release.open();
  expect(await next(client.conversationOf(chat.workflowId), "call_resolved")).toMatchObject({
    result: { id: "slow-late" },
  });
});

test("a user's workflow runs an agent as its child", async ({ world: open, defer }) => {
  const taskQueue = newQueue();
  const paid: string[] = [];
  const pay = defineTool({ ...common, effect: "once", needsApproval: true, run: ({ id }) => paid.push(id) });
  const look = defineTool({ ...common, effect: "read", run: ({ id }) => ({ page: id, text: "word ".repeat(1500) }) });
  const held = activityTool({ ...common, effect: "once", onUnknown: "hold", activity: "lose", taskQueue });
  let read = 0;
  const world = await open({
    model(sent) {
      // Compaction hides earlier steps, so this plan counts its own.
      if (sent.text === "Read.") return obedient({ ...sent, text: plan(...looks, "Read."), step: read++ });
      return sent.text.startsWith("Order") ? scriptedReply(sent) : obedient(sent);
    },
  });
  const { exceptions } = orders.agents;
  const onQueue = Object.entries(exceptions.tools!).map(([name, tool]) => [name, { ...tool, taskQueue }]);
  const agents = {
    exceptions: { ...exceptions, model: world.model(), tools: Object.fromEntries(onQueue) },
    hasty: { model: world.model(), tools: { look }, limits: { steps: 1 } },
    holds: { model: world.model(), tools: { held } },
  };
  await world.addWorker({
    agent: { tools: { pay, look }, compaction: "window" },
    modelOptions: { contextWindow: 8000, maxTokens: 500 },
    config: { agents, rolloverEvents: 40 },
  });
  const activities = { ...shop, lose: () => Promise.reject(new Error("Lost.")) };
  await plainWorker(world, defer, { taskQueue, activities, workflowBundle: await usersBundle() });
  const { temporal, client, settings } = world;
  const options = { actor, taskQueue: settings.taskQueue };
  const begin = (type: string, ...args: unknown[]) =>
    temporal.workflow.start(type, { workflowId: randomUUID(), taskQueue, args });
  const looks = [1, 2, 3, 4, 5].map((n) => call("look", { id: `${n}` }));
  const rollOver = async ({ workflowId }: { workflowId: string }) => {
    const handle = temporal.workflow.getHandle(workflowId);
    const { runId } = await handle.describe();
    while ((await handle.describe()).runId === runId) await handle.signal("ping");
  };
  /** A workflow whose agent waits for an approval. */
  const waiting = async (id: string, { rollsOver = false } = {}) => {
    const parent = await begin("ask", ["agent", plan(call("pay", { id })), options]);
    const pending = async () => (await parent.describe()).raw.pendingChildren?.[0];
    await expect.poll(async () => (await pending())?.runId).toBeTruthy();
    const chat = client.conversationOf((await pending())!.workflowId!);
    const { request } = await next(chat, "request_opened");
    if (rollsOver) await rollOver(chat);
    const status = async () => (await temporal.workflow.getHandle(chat.workflowId).describe()).status.name;
    return { parent, chat, status, approve: () => chat.approve(request.id, { by: "ann" }) };
  };

  await all({
    async example() {
      const parent = await begin("fulfilOrder", ORDER, settings.taskQueue);
      expect(await parent.result()).toBe("A-100 is shipped with a green mug.");
    },
    async answersAndReasons() {
      const id = randomUUID();
      const parent = await begin(
        "ask",
        ["agent", "Hi.", { ...options, id }],
        ["agent", "Hi.", { ...options, id }],
        ["agent", "Other.", { ...options, id }],
        ["agent", "Hi.", { ...options, id, actor: { id: "eve" } }],
        ["hasty", plan(...looks), options],
        ["nobody", "Hi.", options],
        ["agent", " ", options],
        ["agent", "Hi.", { ...options, actor: { id: 7 } }],
        ["agent", "Hi.", { ...options, actor: { id: "u", token: "secret" } }],
      );
      expect(await parent.result()).toMatchObject([
        ...Array(2).fill({ text: "Done.", steps: 1 }),
        ...Array(2).fill({ reason: "conflict" }),
        { reason: "step_limit", steps: 1 },
        { reason: "unknown_agent" },
        ...Array(3).fill({ reason: "invalid_input" }),
      ]);
      expect(world.mock.requests.filter(({ text }) => text === "Hi.")).toHaveLength(1);
      expect(taskFailures(await world.histories(parent))).toEqual([]);
    },
    async rollover() {
      const id = randomUUID();
      const [answer] = await (await begin("ask", ["agent", "Read.", { ...options, id }])).result();
      expect(answer).toMatchObject({
        text: "Read.",
        steps: 6,
        calls: looks.map((each) => ({ ...each, status: "ok" })),
      });
      expect((await client.conversation("agent", id).transcript()).map(({ type }) => type)).toContain("compacted");
    },
    async rolloverWithHeldCall() {
      const chat = client.conversation("holds", randomUUID());
      const turn = await chat.send(plan(call("held", { id: "1" })));
      const { request } = await next(turn, "request_opened");
      await rollOver(chat);
      await chat.settle(request.id, { by: "ann", happened: true, result: "found" });
      await turn.answer();
      expect(await finished(chat)).toMatchObject([{ status: "ok", result: "found" }]);
    },
    async cancel() {
      const { parent, status, approve } = await waiting("cancelled", { rollsOver: true });
      await parent.cancel();
      await expect(parent.result()).rejects.toMatchObject({ cause: { name: "CancelledFailure" } });
      expect(await status()).toBe("CANCELLED");
      await expect(approve()).rejects.toThrow();
    },
    async terminate() {
      const { parent, status } = await waiting("terminated");
      await parent.terminate();
      await expect.poll(status).toBe("CANCELLED");
    },
    async terminateJoined() {
      const { chat, status } = await waiting("joined");
      const id = chat.workflowId.slice("agent/".length);
      const joiner = await begin("ask", ["agent", plan(call("pay", { id: "joined" })), { ...options, id }]);
      await expect.poll(async () => (await joiner.describe()).raw.pendingActivities).toHaveLength(1);
      await joiner.terminate();
      await expect.poll(status).toBe("CANCELLED");
    },
    async agentTerminated() {
      const { parent, chat } = await waiting("gone");
      await temporal.workflow.getHandle(chat.workflowId).terminate();
      expect(await parent.result()).toEqual([{ reason: "terminated" }]);
    },
    async reset() {
      const { parent, approve } = await waiting("reset");
      const { events } = await parent.fetchHistory();
      await temporal.workflowService.resetWorkflowExecution({
        namespace: "default",
        workflowExecution: { workflowId: parent.workflowId },
        workflowTaskFinishEventId: events!.find((event) => event.workflowTaskCompletedEventAttributes)!.eventId,
        requestId: randomUUID(),
      });
      const again = temporal.workflow.getHandle(parent.workflowId);
      await expect.poll(async () => (await again.describe()).raw.pendingActivities).toHaveLength(1);
      await approve();
      expect(await again.result()).toMatchObject([{ text: "Done." }]);
    },
  });
  expect(paid).toEqual(["reset"]);
});

test.skipIf(!python)("a Python workflow runs an agent whose tools are in Python too", async ({ start, defer }) => {
  const taskQueue = newQueue();
  const own = { description: "A tool.", effect: "once", taskQueue } as const;
  const tools = {
    charge: activityTool({ ...own, input: z.object({ cents: z.int() }), activity: "chargeCard" }),
    ship: workflowTool({ ...own, input, workflow: "shipOrder" }),
  };
  const { settings, temporal, client } = await start({ model: obedient, agent: { tools } });
  const env = { TEMPORAL_ADDRESS: settings.address, PYTHONDONTWRITEBYTECODE: "1" };
  const { child } = startProgram(python!, [join(CHAT_FOLDER, "worker.py"), taskQueue], CHAT_FOLDER, env);
  defer(() => child.kill("SIGKILL"));
  const handle = (text: string, workflowId = randomUUID()) => {
    const args = [{ agent: "agent", text, user: "u42", taskQueue: settings.taskQueue }];
    return temporal.workflow.execute("handleTicket", { workflowId, taskQueue, args });
  };

  const id = randomUUID();
  const calls = [call("charge", { cents: 500 }), call("charge", { cents: 200_000 }), call("ship", { id: "A1" })];
  expect(await Promise.all([handle(plan(calls, "Shipped."), id), handle(" ")])).toEqual([
    "Shipped.",
    "No answer: invalid_input",
  ]);
  expect(await finished(client.conversation("agent", id))).toMatchObject([
    { result: { charged: 500, payer: "u42", reference: expect.any(String) } },
    { status: "error", error: { message: "The card was declined." } },
    { result: { shipped: "A1", to: "u42" } },
  ]);
});

test("testAgent replaces a foreign tool", async () => {
  const job = workflowTool({ ...common, effect: "once", workflow: "job", taskQueue: "orders", timeout: "90d" });
  const script = [{ calls: [{ tool: "job", input: { id: "1" } }] }, "Done."] as const;
  await testAgent(onClaude({ tools: { job } }), { script, tools: { job: () => "Replaced." } }, async (chat) => {
    await chat.ask("Go.");
    expect(await finished(chat)).toMatchObject([{ result: "Replaced." }]);
  });
});

test.for([
  [activityTool, { taskQueue: "q" }, /activity: expected the name/],
  [activityTool, { activity: "a" }, /taskQueue: expected the task queue/],
  [activityTool, { activity: "a", taskQueue: "q", run: () => 1 }, /takes no run/],
  [activityTool, { activity: "a", taskQueue: "q", inline: true }, /inline/],
  [workflowTool, { workflow: "w", taskQueue: "q", heartbeatTimeout: "5s" }, /does not heartbeat/],
] as const)("a mistake in a foreign tool is named %#", ([make, options, message]) => {
  const tool = make({ ...common, effect: "read", ...options } as never);
  expect(() => defineConfig({ agents: { agent: onClaude({ tools: { tool } }) } })).toThrow(message);
});
