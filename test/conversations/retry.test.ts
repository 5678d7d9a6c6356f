import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { agentTool, attachment, defineTool } from "outlast";
import { type Conversation, readExport, recordedSteps } from "outlast/client";
import type { MockReply } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { brief, trailOn } from "../audit/support.ts";
import { call, refundTool } from "../calls/support.ts";
import { ENCRYPTED, holds, K1 } from "../deploy/support.ts";
import { endOf, morningOn } from "../schedules/support.ts";
import { collect, gate, next, ofType, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { bytesOf, taskFailures } from "../support/history.ts";

const FAILED = 3;
const DENIED: MockReply = { fault: "denied" };
const TEN = { inputTokens: 10, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
const EFFECTS: MockReply = { calls: [call("refund"), call("save")], usage: TEN };
/** The model asks for its effects, fails, and asks for them again. */
const REPEATING: MockReply[] = [EFFECTS, DENIED, EFFECTS, { text: "Refunded.", usage: TEN }];

/** An agent with an effect of each kind, and hooks. `done` is all that ran. */
function shop() {
  const done = { refunds: 0, greetings: 0, keys: [] as string[], ends: [] as string[] };
  const agent = {
    tools: {
      refund: refundTool({ run: () => ++done.refunds }).tool,
      save: refundTool({ effect: "idempotent", run: (_, { idempotencyKey }) => done.keys.push(idempotencyKey) }).tool,
      greet: refundTool({ effect: "idempotent", run: () => ++done.greetings }).tool,
    },
    beforeTurn: async ({ call: make }: any) => void (await make("greet", call("greet").input)),
    afterTurn: ({ error, answer }: any) => void done.ends.push(error?.reason ?? answer.text),
  };
  const key = expect.any(String);
  const expectEachOnce = () => {
    expect(done).toEqual({ refunds: 1, greetings: 1, keys: [key, done.keys[0]], ends: ["model_failed", "Refunded."] });
  };
  return { agent, done, expectEachOnce };
}

const ANSWER = {
  text: "Refunded.",
  steps: 3,
  usage: { inputTokens: 30 },
  calls: ["ok", "ok", "denied", "ok"].map((status) => ({ status })),
};

async function expectOneTurn(chat: Conversation, messageId: string) {
  const events = await chat.transcript();
  const outline = events.filter(({ type }) => type.startsWith("turn_")).map(({ type, turn }) => `${type} ${turn}`);
  expect(outline).toEqual(["started", "ended", "retried", "ended"].map((type) => `turn_${type} ${messageId}`));
  expect(ofType(events, "turn_ended").map(({ steps, usage }) => [steps, usage.inputTokens])).toEqual([
    [1, 10],
    [2, 20],
  ]);
  expect((await collect(chat.turn(messageId).events())).filter(({ cursor }) => cursor)).toEqual(events);
  const steps = [...recordedSteps(readExport(JSON.stringify(await chat.export())))];
  expect(steps.map(({ reply, input }) => [reply.step, input?.prompt().messages.length])).toEqual([
    [1, 1],
    [2, 3],
    [3, 5],
  ]);
}

test("a conversation's failed turn goes on once, across rollovers, and repeats no effect", async ({ start }) => {
  const { agent, expectEachOnce } = shop();
  const world = await start({ agent, model: REPEATING, config: { rolloverEvents: 40 } });
  const { chat, client } = world;
  await turnError(chat.ask("Refund A1.", { messageId: "m1" }));
  const followed = next(chat, "turn_ended", ({ error }) => !error);

  const other = (await world.addClient()).conversationOf(chat.workflowId);
  const turns = await Promise.all([chat, other].map((each) => each.turn("m1").retry()));
  for (const turn of turns) expect(await turn.answer()).toMatchObject(ANSWER);
  expect(await (await chat.turn("m1").retry()).answer()).toMatchObject(ANSWER);
  await followed;
  expectEachOnce();
  await expectOneTurn(chat, "m1");
  await expect.poll(() => client.list()).toMatchObject([{ status: "idle", turns: 1 }]);
  const histories = await world.histories();
  expect(histories.length).toBeGreaterThan(1);
  expect(taskFailures(histories)).toEqual([]);
});

test("a run with no answer is Failed, and goes on under its id, encrypted and audited", async ({
  world: open,
  folder,
  defer,
}) => {
  const { agent, expectEachOnce } = shop();
  const audit = join(folder, "audit");
  const world = await open({ model: REPEATING, settings: { storage: join(folder, "blobs"), ...ENCRYPTED } });
  await world.addWorker({ agent }, { audit });
  const { client, temporal } = world;
  const [id, actor] = [randomUUID(), { id: "u42" }];
  const run = () => client.run("agent", "Refund the secret order.", { id, actor, title: "A refund" });
  const chat = client.conversation("agent", id, { actor });
  const execution = { workflowId: chat.workflowId };
  const describeRun = () => temporal.workflowService.describeWorkflowExecution({ namespace: "default", execution });

  const failure = await turnError(run());
  await expect.poll(async () => (await describeRun()).workflowExecutionInfo!.status).toBe(FAILED);
  const again = await turnError(run());
  expect([again.reason, again.message, again.partial]).toEqual(["model_failed", failure.message, failure.partial]);
  await expect.poll(() => client.list({ open: false })).toMatchObject([{ status: "failed", turns: 1 }]);
  const { runId } = (await describeRun()).workflowExecutionInfo!.execution!;

  const stranger = client.conversation("agent", id, { actor: { id: "u7" } });
  await expect(stranger.turn("run").retry()).rejects.toMatchObject({ code: "wrong_actor" });
  const inClear = (await world.addClient({ encrypt: false })).conversationOf(chat.workflowId);
  await expect(inClear.turn("run").retry()).rejects.toThrow("OUTLAST_ENCRYPT");

  const other = (await world.addClient()).conversationOf(chat.workflowId);
  const turns = await Promise.all([chat, other].map((each) => each.turn("run").retry()));
  for (const turn of turns) expect(await turn.answer()).toMatchObject(ANSWER);
  expect(await run()).toMatchObject(ANSWER);
  expectEachOnce();
  await expectOneTurn(chat, "run");

  const listed = { status: "ended", turns: 1, title: "A refund", actor: "u42" };
  await expect.poll(() => client.list()).toMatchObject([listed]);
  expect(await client.list({ status: "failed" })).toEqual([]);
  expect(Object.keys((await describeRun()).workflowExtendedInfo!.requestIdInfos!)).toEqual([runId]);
  const history = await temporal.workflow.getHandle(chat.workflowId).fetchHistory();
  expect(holds(Buffer.from(bytesOf(history)), "secret order")).toBe(false);

  const trail = await trailOn(audit, defer, { keys: K1 });
  expect((await trail.list({ kind: "call" })).map(brief).sort()).toEqual([
    "call greet ok",
    "call refund denied already_done",
    "call refund ok",
    "call save ok",
    "call save ok",
  ]);
  expect(await trail.problems()).toEqual([]);
});

test("a run that is larger than a payload goes on through storage", async ({ start, folder }) => {
  const read = defineTool({
    description: "Read.",
    input: z.object({ page: z.number() }),
    effect: "read",
    maxResultBytes: 360_000,
    run: () => "Some words. ".repeat(29_500),
  });
  const pages = [0, 1, 2, 3, 4, 5].map((page) => ({ calls: [call("read", { page })], usage: TEN }));
  const { client, mock } = await start({
    agent: { tools: { read } },
    modelOptions: { contextWindow: 10_000_000 },
    model: [...pages, DENIED, "Read it all."],
    settings: { storage: folder },
  });
  const id = randomUUID();
  await turnError(client.run("agent", "Read.", { id }));
  expect((await (await client.conversation("agent", id).turn("run").retry()).answer()).text).toBe("Read it all.");
  expect(mock.requests.at(-1)?.bytes).toBeGreaterThan(2 * 1024 * 1024);
});

test("a scheduled run that has closed goes on, and onResult gets the answer", async ({ world, defer }) => {
  const { agent, expectEachOnce } = shop();
  const opened = await world({ model: REPEATING });
  const { delivered } = await morningOn(opened, defer, { agent });
  const run = await opened.client.schedules.trigger("morning");
  await turnError(run.answer());
  expect(await (await run.retry()).answer()).toMatchObject(ANSWER);
  expect((await endOf(opened, run.workflowId)).status).toBe("COMPLETED");
  expectEachOnce();
  const { scheduledAt } = delivered[0]!;
  expect(delivered).toMatchObject([
    { error: { reason: "model_failed" }, steps: 1 },
    { answer: { text: "Refunded." }, steps: 3, usage: { inputTokens: 30 }, scheduledAt },
  ]);
  expect(delivered[1]!.idempotencyKey).not.toBe(delivered[0]!.idempotencyKey);
  expect((await opened.client.schedules.get("morning"))?.last).toMatchObject({ status: "completed" });
});

test("a retry leaves a running turn alone, and is refused where going on would be wrong", async ({ world: open }) => {
  const held = gate<string>();
  const helper = agentTool("helper", { description: "Helps." });
  const world = await open({
    model: ({ text, step, results }) => {
      if (text === "Delegate")
        return step === 0 ? { calls: [call("helper", { task: "Fail" })] } : `${results[0]?.isError}`;
      return text === "Fail" ? DENIED : held.opened;
    },
  });
  await world.addWorker({ agent: { tools: { helper } }, config: { agents: { helper: { model: world.model() } } } });
  const { chat } = world;
  const refusal = (messageId: string, of = chat) =>
    of
      .turn(messageId)
      .retry()
      .catch(({ code, message }) => `${code}: ${message}`);
  expect(await refusal("m1")).toMatch(/^not_found: There is no conversation/);
  await turnError(chat.ask("Fail", { messageId: "m1" }));
  expect(await refusal("m0")).toMatch(/^not_found/);

  const running = await chat.send("Wait", { messageId: "m2" });
  await running.retry();
  expect(await refusal("m1")).toMatch(/^not_retryable: .*no longer the last/);
  await running.cancel();
  await turnError(running.answer());
  expect(await refusal("m2")).toMatch(/^not_retryable: .*was cancelled/);

  expect((await chat.ask("Delegate")).text).toBe("true");
  const findHelper = async () => (await world.client.list({ agent: "helper", open: false }))[0]?.workflowId;
  await expect.poll(findHelper).toBeDefined();
  const sub = world.client.conversationOf((await findHelper())!);
  expect((await endOf(world, sub.workflowId)).status).toBe("COMPLETED");
  expect(await refusal("run", sub)).toMatch(/^not_retryable: A sub-agent/);

  await turnError(chat.ask("Fail", { messageId: "m3" }));
  await chat.end();
  expect(await refusal("m3")).toMatch(/^ended/);
  expect(ofType(await chat.transcript(), "turn_retried")).toEqual([]);
});

test("limits hold through a retry until a deploy raises them, and a failed hook repeats no effect", async ({
  start,
}) => {
  const { tool, runs } = refundTool();
  let isBroken = true;
  const agent = {
    tools: { refund: tool },
    async beforeTurn({ call: make }: any) {
      await make("refund", { order_id: "hook", amount: 1 });
      if (isBroken) await make("missing");
      return "A good customer.";
    },
  };
  const { chat, mock, worker, addWorker } = await start({
    agent: { ...agent, limits: { turn: { tokens: 10 } } },
    model: [{ calls: [call("refund")], usage: TEN }, "Done."],
  });
  const turn = await chat.send("Go.");
  const reason = async () => (await turnError(turn.answer())).reason;
  expect(await reason()).toBe("hook_failed");
  isBroken = false;
  await turn.retry();
  expect(await reason()).toBe("budget");
  await turn.retry();
  expect(await reason()).toBe("budget");
  expect(mock.requests).toHaveLength(1);
  expect(JSON.stringify(mock.requests[0]?.messages)).toContain("A good customer.");

  await worker.shutdown();
  await addWorker({ agent });
  expect((await (await turn.retry()).answer()).text).toBe("Done.");
  expect(runs.map(({ order_id }) => order_id)).toEqual(["hook", "A1"]);
});

test("a retry sends a refused request whole, and asks for all of a reply that was too long", async ({ start }) => {
  const refused: MockReply = { fault: { status: 400, type: "ValidationException", message: "No such model." } };
  const { chat, mock } = await start({
    model: [refused, refused, { text: "It sa", stop: "max_tokens" }, "It says hi."],
  });
  const file = attachment({ data: Buffer.from("Hi."), mediaType: "text/plain", name: "note" });
  const turn = await chat.send("Read it.", { attachments: [file] });
  for (const reason of ["model_failed", "model_failed", "output_limit"]) {
    expect((await turnError(turn.answer())).reason).toBe(reason);
    await turn.retry();
  }
  expect((await turn.answer()).text).toBe("It says hi.");
  expect(mock.requests[2]?.messages).toEqual(mock.requests[0]?.messages);
  expect(mock.requests[3]?.messages.at(-1)?.texts.join()).toContain("whole answer");
});

test("a retried run hears of an outcome that was settled while it was closed", async ({ start }) => {
  const { tool } = refundTool({ run: () => Promise.reject(new Error("Lost.")) });
  const { client, mock, temporal } = await start({
    model: [{ calls: [call("refund")] }, DENIED, "Refunded."],
    agent: { tools: { refund: tool } },
  });
  const id = randomUUID();
  await turnError(client.run("agent", "Refund it.", { id }));
  const chat = client.conversation("agent", id);
  await expect(temporal.workflow.getHandle(chat.workflowId).result()).rejects.toMatchObject({
    cause: { type: "model_failed" },
  });
  await expect.poll(() => chat.unsettled()).toHaveLength(1);
  await chat.settle((await chat.unsettled())[0]!.id, { by: "dana", happened: true, result: "Receipt 7." });

  await (await chat.turn("run").retry()).answer();
  expect(`${mock.requests.at(-1)!.messages.at(-1)!.texts}`).toMatch(/did succeed.*Receipt 7/);
});

test("a retry keeps a named call's arguments, repeats a repeatable afterTurn, and tells of new steps", async ({
  world,
}) => {
  const [charge, unlock] = [refundTool(), refundTool({ repeatable: true })];
  let isDown = true;
  const agent = {
    tools: { charge: charge.tool, unlock: unlock.tool },
    onStepLimit: "summarize",
    async beforeTurn({ call: make }: any) {
      await make("charge", { order_id: randomUUID(), amount: 1 }, { key: "visit" });
      if (isDown) await make("missing");
    },
    afterTurn: ({ call: make }: any) => make("unlock", call("unlock").input),
  } as const;
  const { chat, mock, addWorker } = await world({ model: [{ calls: [call("charge")] }, DENIED, "Done."] });
  const worker = await addWorker({ agent: { ...agent, limits: { steps: 1 } } });
  expect((await turnError(chat.ask("Go", { messageId: "m1" }))).reason).toBe("hook_failed");
  isDown = false;
  expect((await turnError((await chat.turn("m1").retry()).answer())).reason).toBe("model_failed");
  await worker.shutdown();
  await addWorker({ agent });
  await (await chat.turn("m1").retry()).answer();

  expect([charge.runs.map(({ amount }) => amount), unlock.runs.length]).toEqual([[1, 5], 2]);
  expect(mock.requests.at(-1)!.messages.at(-1)!.texts.at(-1)).toContain("may call tools again");
});
