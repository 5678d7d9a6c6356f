import { randomUUID } from "node:crypto";
import { NativeConnection, Worker } from "@temporalio/worker";
import { activityTool, agentTool, defineTool, type ToolContext, ToolError } from "outlast";
import type { Conversation } from "outlast/client";
import type { MockReply, MockRequest } from "outlast/testing";
import { vi } from "vitest";
import { z } from "zod";
import { deedsCut, effectsCut } from "../../core/journal/compaction.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { markOf } from "../../core/wire/activities.ts";
import { keys as KEYS } from "../audit/support.ts";
import { gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { resetBefore, taskFailures } from "../support/history.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";

const sealed = { keys: KEYS, encrypt: true };
const soon = <T>(read: () => T) => vi.waitUntil(read, { timeout: 30_000, interval: 200 });

/** A message's last line has a word for each step: "<tool>:<id>", "hang" or "fail". */
function script({ text, step, signal }: MockRequest): MockReply | Promise<MockReply> {
  const [tool, id] = text.split("\n").at(-1)!.split(" ")[step]?.split(":") ?? [];
  if (tool === "hang") return untilAbort(signal);
  if (tool === "fail") return { text: "Cut", stop: "max_tokens" };
  if (tool === "helper") return { calls: [{ tool, input: { task: id!.replaceAll("=", ":").replaceAll(",", " ") } }] };
  return tool ? { calls: [{ tool, input: id ? { id } : {} }] } : "Done.";
}

test("calls are undone newest first, and all are told what was and what was not", async ({ world, expect }) => {
  const { addWorker, newChat, client, mock, model, histories } = await world({ model: script });
  const log: string[] = [];
  const of = (prefix: string) => log.filter((line) => line.split(" ")[1]!.startsWith(prefix));
  const [slow, late, lateStarted] = [gate(), gate(), gate()];
  const [keys, sharedKeys, handKeys]: [string[], string[], string[]] = [[], [], []];
  const book = defineTool({
    description: "Books.",
    input: z.object({ id: z.string() }),
    effect: "once",
    async run({ id }, { idempotencyKey }: ToolContext) {
      if (id.endsWith("lost")) throw new Error("The line broke.");
      if (id.endsWith("slow")) await slow.opened;
      if (id.endsWith("late")) await Promise.all([lateStarted.open(), late.opened]);
      if (id.startsWith("i")) keys.push(idempotencyKey);
      if (id.startsWith("g")) sharedKeys.push(idempotencyKey);
      if (id.startsWith("h")) handKeys.push(idempotencyKey);
      log.push(`book ${id}`);
      return { ref: id, filler: "x".repeat(id.endsWith("big") ? 50_000 : 0) };
    },
    undo({ id }, { ref, filler }) {
      if (id.endsWith("stuck")) throw new ToolError("Not refundable.");
      log.push(`undo ${ref}${filler ? ` ${filler.length}` : ""}`);
    },
  });
  const run = randomUUID();
  const tools = {
    book,
    keyed: { ...book, key: ({ id }: { id: string }) => run + id },
    put: { ...book, effect: "idempotent" as const },
    keyedPut: { ...book, effect: "idempotent" as const, key: ({ id }: { id: string }) => run + id },
    later: { ...book, background: { after: "10ms" as const } },
    mail: { ...book, undo: undefined },
    helper: agentTool({ model: model(), tools: { book } }),
  };
  await addWorker({ agent: { tools }, config: { rolloverEvents: 100 } });
  const chats: Conversation[] = [];
  const open = () => chats[chats.push(newChat()) - 1]!;
  const told = (text: string) => JSON.stringify(mock.requests.findLast((each) => each.text.includes(text))!.messages);

  async function stopped() {
    const turn = await open().send("book:a1big helper:book=a2,book=a3big mail:a4 book:a5lost hang");
    await soon(() => mock.requests.some(({ text, step }) => text.includes("a1big") && step === 4));
    await turn.cancel();
    const { partial } = await turnError(turn.answer());
    expect(of("a").slice(4)).toEqual(["undo a3big 50000", "undo a2", "undo a1big 50000"]);
    expect(partial.undo).toMatchObject({
      undone: [{ input: { id: "a3big" } }, { input: { id: "a2" } }, { tool: "book", input: { id: "a1big" } }],
      notUndone: [{ reason: "outcome_unknown" }, { tool: "mail", reason: "no_undo" }],
    });
    expect(await turn.undo()).toEqual(partial.undo);
    expect(of("a")).toHaveLength(7);
  }

  async function olderTurn() {
    const chat = open();
    await chat.ask("keyed:b1 book:b2big book:b3stuck", { messageId: "m1" });
    await turnError(chat.ask("keyed:b1 fail"));
    expect(of("b")).toHaveLength(3);
    const [report, again] = await Promise.all([chat.turn("m1").undo(), chat.turn("m1").undo()]);
    expect(report).toMatchObject({ undone: [{}, { tool: "keyed" }], notUndone: [{ reason: "undo_failed" }] });
    expect(again).toEqual(report);
    const request = await soon(async () => (await chat.unsettled())[0]);
    expect(request).toMatchObject({ tool: "undo:book", reason: expect.stringContaining("Not refundable.") });
    await chat.settle(request.id, { by: "ann", happened: true });
    await next(chat, "call_undone", ({ input }) => JSON.stringify(input).includes("stuck"));
    await chat.ask("keyed:b1 book:b3stuck");
    expect(of("b").slice(3)).toEqual(["undo b2big 50000", "undo b1", "book b1", "book b3stuck"]);
    expect(told("keyed:b1 book:b3stuck")).toMatch(/was not undone: the undo failed.*was undone/);
    expect((await histories(chat)).length).toBeGreaterThan(1);
    await expect(chat.turn("nope").undo()).rejects.toMatchObject({ code: "not_found" });
  }

  async function regenerated() {
    const chat = open();
    await chat.ask("put:i1 book:i2", { messageId: "m1" });
    await chat.turn("m1").undo();
    const { calls } = await (await chat.regenerate()).answer();
    expect(calls.map(({ status }) => status)).toEqual(["ok", "ok"]);
    expect(keys[2]).not.toBe(keys[0]);
    expect(told("put:i1")).not.toContain("still stands");
    await chat.ask("outlast_undo");
    expect(of("i").slice(4)).toEqual(["book i1", "book i2", "undo i2", "undo i1"]);
  }

  async function undoneElsewhere() {
    for (const text of ["keyedPut:g fail", "keyedPut:g fail"]) await turnError(open().ask(text));
    for (const text of ["keyedPut:g", "keyedPut:g"]) await open().ask(text);
    expect(sharedKeys.map((key) => sharedKeys.indexOf(key))).toEqual([0, 1, 2, 2]);
  }

  async function undoneByHand() {
    const chat = open();
    await turnError(chat.ask("keyedPut:hstuck fail"));
    const request = await soon(async () => (await chat.unsettled())[0]);
    await chat.settle(request.id, { by: "ann", happened: true });
    await open().ask("keyedPut:hstuck");
    expect(new Set(handKeys).size).toBe(2);
  }

  async function endsLater() {
    const chat = open();
    const turn = await chat.send("later:d1slow book:d2late");
    await lateStarted.opened;
    expect((await turn.undo()).notUndone.map(({ reason }) => reason)).toEqual(["outcome_unknown", "running"]);
    late.open();
    await next(chat, "call_undone", ({ tool }) => tool === "book");
    slow.open();
    await next(chat, "call_undone", ({ tool }) => tool === "later");
    expect(of("d")).toEqual(["book d2late", "undo d2late", "book d1slow", "undo d1slow"]);
  }

  async function noAnswer() {
    const chat = open();
    expect((await chat.ask("book:e1 helper:book=e2,fail")).undo?.undone).toMatchObject([{ input: { id: "e2" } }]);
    const { partial } = await turnError(client.run("agent", "book:e3 fail"));
    expect(partial.undo?.undone).toHaveLength(1);
    expect(of("e")).toEqual(["book e1", "book e2", "undo e2", "book e3", "undo e3"]);
    expect(ofType(await chat.transcript(), "call_undone")).toHaveLength(1);
  }

  async function unknownInSubAgent() {
    const chat = open();
    const { partial } = await turnError(chat.ask("helper:book=f1lost fail"));
    expect(partial.undo?.notUndone).toMatchObject([{ reason: "outcome_unknown" }]);
    const request = await soon(async () =>
      (await client.requests()).find(({ input }) => JSON.stringify(input).includes("f1lost")),
    );
    expect(of("f")).toEqual([]);
    await client
      .conversationOf(request.workflowId)
      .settle(request.id, { by: "ann", happened: true, result: { ref: "f1" } });
    await next(chat, "call_undone");
    expect(of("f")).toEqual(["undo f1"]);
  }

  await Promise.all([
    stopped(),
    olderTurn(),
    regenerated(),
    undoneElsewhere(),
    undoneByHand(),
    endsLater(),
    noAnswer(),
    unknownInSubAgent(),
  ]);
  for (const chat of chats) expect(taskFailures(await histories(chat))).toEqual([]);
});

test("a cancelled workflow undoes a stored result, and an undo that fails late goes to an operator", async ({
  world,
  folder,
  expect,
}) => {
  const { addWorker, addClient, temporal, mock } = await world({ model: script, settings: { storage: folder } });
  const [undone, asked, fails] = [[] as number[], [] as string[], gate()];
  const input = z.object({});
  const big = defineTool({
    description: "Books.",
    input,
    effect: "once",
    run: () => "x".repeat(900_000),
    undo: (_, result) => undone.push(result.length),
  });
  const slow = defineTool({
    ...big,
    run: () => 1,
    timeout: "2s",
    undo: () => fails.opened.then(() => Promise.reject(new ToolError("Too late."))),
  });
  await addWorker({ agent: { tools: { big, slow }, onRequest: ({ reason = "" }) => asked.push(reason) } }, sealed);
  const client = await addClient(sealed);
  const [cancelled, late] = [client.conversation("agent", randomUUID()), client.conversation("agent", randomUUID())];
  const turn = await cancelled.send("big hang");
  const failed = turnError(late.ask("slow fail"));
  await soon(() => mock.requests.some(({ text, step }) => text.includes("big") && step === 1));
  await temporal.workflow.getHandle(cancelled.workflowId).cancel();
  expect((await turnError(turn.answer())).partial.undo?.undone).toMatchObject([{ tool: "big" }]);
  expect(undone).toEqual([900_000]);

  expect((await failed).partial.undo?.notUndone).toMatchObject([{ reason: "undo_unknown" }]);
  fails.open();
  await next(late, "call_not_undone", ({ reason }) => reason === "undo_failed");
  const isIt = ({ reason = "" }) => /undo of call_\w+ in agent.* failed/.test(reason);
  expect(await soon(async () => (await client.requests()).find(isIt))).toMatchObject({ tool: "undo:slow" });
  await soon(() => asked.some((reason) => isIt({ reason })));
});

test("what a compaction carries on leaves out the calls that were undone", ({ expect }) => {
  const deed = (id: string) => ({ tool: "book", mark: markOf("book", { id }), input: { id }, status: "done" });
  const done = ['book {"id":"a"} (ok)', 'book {"id":"b"} (ok)'];
  const context = [
    { type: "compaction", done, deeds: { list: [deed("c"), deed("d")], more: 0 } },
    ...["a", "c"].map((id) => ({ type: "undo", callId: `call_${id}`, tool: "book", input: { id } })),
    ...["b", "d"].map((id) => ({
      type: "undo",
      callId: `call_${id}`,
      tool: "book",
      input: { id },
      reason: "undo_failed",
    })),
  ].map((entry, index) => ({ ...entry, seq: 20 + index, turn: "m1" })) as unknown as Entry[];
  const cut = { through: 30, keep: [] };
  expect(effectsCut(context, cut, "m1")).toEqual([done[1]]);
  expect(deedsCut(context, cut)).toEqual({ list: [deed("d")], more: 0 });
});

test("a sub-agent is refused the calls that its caller has no room to keep", async ({ world, expect }) => {
  const times = <T>(count: number, make: (n: number) => T) => Array.from({ length: count }, (_, n) => make(n));
  // Each note on a call has its turn's message if a function chooses the tools, and this one takes 12 KB as JSON.
  const helpers = { calls: times(10, (n) => ({ tool: "helper", input: { task: `${n}${"\u0001".repeat(2000)}` } })) };
  const { addWorker, chat, model } = await world({
    model: ({ text, step }) =>
      text.endsWith("Go.")
        ? [helpers, "Done."][step]!
        : step < 6
          ? { calls: [{ tool: "book", input: { step } }] }
          : "Full.",
  });
  const booked = new Set<number>();
  const book = defineTool({
    description: "Books.",
    input: z.object({ step: z.number() }),
    effect: "idempotent",
    run: ({ step }) => booked.add(step).size,
    undo: ({ step }) => booked.delete(step),
  });
  const helper = agentTool({ model: model(), tools: () => ({ book }) });
  await addWorker({ agent: { tools: { book, helper }, limits: { subAgents: 1 } } });
  await chat.ask("Go.");
  expect([...booked]).toEqual([0, 1, 2, 3, 4]);
});

test("a reset repeats no undo, and a retry makes an undone call again", async ({ start, defer, expect }) => {
  const [log, taskQueue] = [[] as string[], randomUUID()];
  const book = activityTool({
    description: "Books.",
    input: z.object({ id: z.string() }),
    effect: "once",
    activity: "book",
    taskQueue,
    undo: (_, ref) => log.push(`undo ${ref}`),
  });
  const { chat, temporal, settings, mock } = await start({ agent: { tools: { book } }, model: script });
  const connection = await NativeConnection.connect({ address: settings.address });
  defer(() => connection.close());
  const activities = { book: async ({ id }: { id: string }) => log.push(`book ${id}`) && `ref-${id}` };
  await (await Worker.create({ connection, taskQueue, activities })).runUntil(async () => {
    const turn = await chat.send("book:a fail");
    await turnError(turn.answer());
    await resetBefore(temporal, chat.workflowId, "undo:book");
    expect((await turnError(turn.answer())).partial.undo?.undone).toHaveLength(1);
    expect(log).toEqual(["book a", "undo ref-a"]);

    mock.play([{ calls: [{ tool: "book", input: { id: "a" } }] }, "Booked."]);
    expect((await (await turn.retry()).answer()).calls).toMatchObject([{ status: "ok" }, { status: "ok" }]);
    expect(JSON.stringify(mock.requests.at(-1)!.messages)).toContain("was undone");
    expect((await turn.undo()).undone).toHaveLength(2);
    expect(log).toEqual(["book a", "undo ref-a", "book a", "undo ref-a"]);
  });
});

test("an undo whose worker is killed is unknown and not repeated, and a wake-up outlasts the kill", async ({
  world,
  defer,
  expect,
}) => {
  const remind = { tool: "remind", input: { after: "2s", message: "Check in." } };
  const w = await world({
    model: (request) =>
      request.text === "Remind" ? [{ calls: [remind] }, "Set.", "Awake."][request.step]! : script(request),
  });
  const points = await startPoints();
  defer(points.close);
  const options = { config: new URL("undo.config.mjs", import.meta.url), env: points.env };
  const worker = await spawnWorker(w, { ...options, defer });
  const [held, sleeper] = [points.hold("undo:second"), w.newChat()];
  const turn = await w.chat.send("book:first book:second fail");
  await held;
  await sleeper.ask("Remind");
  await worker.kill();
  await spawnSurvivor(w, options);

  expect((await turnError(turn.answer())).partial.undo).toMatchObject({
    undone: [{ input: { id: "first" } }],
    notUndone: [{ input: { id: "second" }, reason: "undo_unknown" }],
  });
  await turn.undo();
  expect([points.count("undo:first"), points.count("undo:second")]).toEqual([1, 1]);
  expect(await soon(async () => (await w.chat.unsettled())[0])).toMatchObject({ tool: "undo:book" });
  await next(sleeper, "model_replied", ({ text }) => text === "Awake.");
});
