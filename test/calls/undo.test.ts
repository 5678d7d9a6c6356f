import { randomUUID } from "node:crypto";
import { NativeConnection, Worker } from "@temporalio/worker";
import { activityTool, agentTool, defineTool, type ToolContext, ToolError } from "outlast";
import type { Conversation } from "outlast/client";
import type { MockReply, MockRequest } from "outlast/testing";
import { vi } from "vitest";
import { z } from "zod";
import { gate, next, ofType, turnError, untilAbort } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { resetBefore, taskFailures } from "../support/history.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";

const soon = <T>(read: () => T) => vi.waitUntil(read, { timeout: 30_000 });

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
  const keys: string[] = [];
  const book = defineTool({
    description: "Books.",
    input: z.object({ id: z.string() }),
    effect: "once",
    async run({ id }, { idempotencyKey }: ToolContext) {
      if (id.endsWith("lost")) throw new Error("The line broke.");
      if (id.endsWith("slow")) await slow.opened;
      if (id.endsWith("late")) await Promise.all([lateStarted.open(), late.opened]);
      if (id.startsWith("i")) keys.push(idempotencyKey);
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

  await Promise.all([stopped(), olderTurn(), regenerated(), endsLater(), noAnswer()]);
  for (const chat of chats) expect(taskFailures(await histories(chat))).toEqual([]);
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
