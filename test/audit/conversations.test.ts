import { execFileSync } from "node:child_process";
import { constants } from "node:fs";
import { open, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { agentTool, defineTool, RetryableError } from "outlast";
import { expect } from "vitest";
import { call, Order, obedient, order, plan, play, refundTool, untilRequest } from "../calls/support.ts";
import { gate } from "../support/cli.ts";
import { next, ofType, turnError } from "../support/events.ts";
import { type Defer, test, type World } from "../support/harness.ts";
import { activityTypes } from "../support/history.ts";
import { brief, keys, trailOn } from "./support.ts";

const base = { description: "A tool.", input: Order, retry: { attempts: 2, delay: "1ms" } } as const;
const look = defineTool({ ...base, effect: "read", cache: "1h", run: () => "seen" });
const completion = ({ temporal }: World, { workflowId }: { workflowId: string }) =>
  temporal.workflow.getHandle(workflowId).result();

/** Makes the writer's next append hang, as a lost disk would: opening a pipe waits for a reader. */
async function hang(folder: string, defer: Defer) {
  const heads = (await readdir(folder)).filter((name) => name.endsWith(".head")).sort();
  const pipe = join(folder, heads.at(-1)!.replace(/head$/, "next"));
  execFileSync("mkfifo", [pipe]);
  const release = async () => {
    const reader = await open(pipe, constants.O_RDONLY | constants.O_NONBLOCK).catch(() => undefined);
    await rm(pipe, { force: true });
    await reader?.close();
  };
  defer(release);
  return release;
}

test("every call and decision has one record, and an ordinary step no activity for it", async ({
  world,
  folder,
  defer,
}) => {
  const opened = await world({ model: obedient });
  const trail = await trailOn(folder, defer);
  const seenByTool: string[][] = [];
  const [slow, stuck, tardy] = [gate(), gate(), gate()];
  const held = refundTool();
  const tools = {
    look,
    pay: refundTool({
      ...base,
      async run(_, { attempt, idempotencyKey }) {
        const own = (await trail.list({ kind: "intent" })).filter((each) => each.idempotencyKey === idempotencyKey);
        seenByTool.push(own.map((each) => `attempt ${each.attempt}`));
        if (attempt === 1) throw new RetryableError("Busy.");
      },
    }).tool,
    barred: refundTool({ check: () => "Not today." }).tool,
    refund: refundTool({ needsApproval: true }).tool,
    hurried: refundTool({ needsApproval: true, requestTimeout: "1ms" }).tool,
    lost: refundTool({ onUnknown: "hold", run: () => Promise.reject(new Error("Lost A1.")) }).tool,
    stuck: refundTool({ run: stuck.wait }).tool,
    slow: refundTool({ background: { after: "1ms" }, run: slow.wait }).tool,
    tardy: refundTool({ timeout: "1ms", run: tardy.wait }).tool,
    held: held.tool,
    sign: defineTool({ description: "Sign.", input: Order, effect: "once" }),
    clerk: agentTool("agent"),
  };
  const afterTurn = ({ message, call }: any) =>
    message === "Hook"
      ? Promise.allSettled([call("barred", order()), call("tardy", order())]).then(() => {})
      : undefined;
  await opened.addWorker(
    { agent: { tools }, config: { agents: { hooked: { model: opened.model(), tools, afterTurn } } } },
    { audit: folder, keys },
  );
  const recorded = ({ workflowId: conversation }: { workflowId: string }) => trail.list({ conversation });
  const sees = (chat: { workflowId: string }, expected: string[]) =>
    expect.poll(async () => (await recorded(chat)).map(brief).sort()).toEqual(expected.sort());

  const steps = [
    [call("look"), call("pay"), call("barred")],
    [call("look"), call("nonsense"), call("pay", { a: 1 })],
  ];
  const plain = await play(opened, steps, { id: "u7" });
  await sees(plain.chat, [
    ...["call look ok", "call look ok", "intent pay", "intent pay", "call pay ok", "call barred denied refused"],
    ...["call nonsense invalid unknown_tool", "call pay invalid invalid_arguments"],
  ]);
  expect(seenByTool).toEqual([["attempt 1"], ["attempt 1", "attempt 2"]]);
  expect(activityTypes(await opened.histories(plain.chat))).not.toContain("outlast.audit");
  expect(await trail.list({ tool: "look" })).toMatchObject([{ attempt: 1 }, { cached: true }]);
  expect((await trail.list({ tool: "pay", status: "ok", arguments: order() }))[0]).toEqual({
    ...{ id: expect.any(String), kind: "call", at: expect.stringMatching(/Z$/), namespace: "default", agent: "agent" },
    ...{ conversation: plain.chat.workflowId, actor: "u7", turn: expect.any(String), callId: plain.calls[1]!.callId },
    ...{ tool: "pay", status: "ok", attempt: 2, argumentsHash: expect.stringMatching(/^k1:[0-9a-f]{64}$/) },
  });

  const { chat } = opened;
  const clerk = call("clerk", { task: plan(call("refund", order(3))) });
  const waits = [
    call("refund", order(1)),
    call("refund", order(2)),
    call("hurried"),
    call("lost"),
    call("sign"),
    clerk,
  ];
  const turn = await chat.send(plan([call("look"), ...waits]));
  await expect.poll(async () => (await chat.requests()).filter(({ tool }) => tool !== "hurried").length).toBe(5);
  const whileWaiting = [
    "call look ok",
    "intent lost",
    "decision hurried expired by Outlast",
    "call hurried denied not_approved by Outlast",
  ];
  await sees(chat, whileWaiting);
  for (const { id, kind, input } of await chat.requests()) {
    const { amount } = input as any;
    if (kind === "unknown") await chat.settle(id, { by: "ops", happened: true });
    else if (kind === "result") await chat.resolve(id, "signed", { by: "eve" });
    else if (amount === 2) await chat.deny(id, { by: "bob", reason: "Too much." });
    else await chat.approve(id, amount === 1 ? { by: "ann", input: order(9) } : { by: "cy" });
  }
  await turn.answer();
  await sees(chat, [
    ...whileWaiting,
    ...["ann", "cy"].flatMap((by) => [
      `decision refund approved by ${by}`,
      `intent refund by ${by}`,
      `call refund ok by ${by}`,
    ]),
    ...["decision refund denied by bob", "call refund denied not_approved by bob", "call clerk ok"],
    ...["decision lost settled by ops", "call lost ok", "decision sign resolved by eve", "call sign ok"],
  ]);
  expect(await trail.list({ arguments: order(9) })).toMatchObject([
    { edited: true },
    { kind: "intent" },
    { kind: "call" },
  ]);
  expect(await trail.list({ approver: "cy", kind: "call" })).toMatchObject([{ root: chat.workflowId }]);
  expect(await trail.list({ status: "settled" })).toMatchObject([{ happened: true }]);

  const cut = await untilRequest(opened.newChat(), [call("slow"), call("stuck"), call("refund")]);
  await next(cut.turn, "call_backgrounded");
  await stuck.reached;
  await cut.turn.cancel();
  await turnError(cut.turn.answer());
  slow.open();
  stuck.open();
  await sees(cut.chat, [
    "late stuck ok",
    ...["intent slow", "background slow running", "call slow ok", "intent stuck", "call stuck unknown unknown_outcome"],
    ...["decision refund cancelled by Outlast", "call refund cancelled cancelled by Outlast"],
  ]);

  await opened.client.run("hooked", "Hook", { id: chat.workflowId.split("/")[1] });
  await completion(opened, { workflowId: chat.workflowId.replace("agent", "hooked") });
  const hooked = async () =>
    (await trail.list({ agent: "hooked", arguments: order() })).map((each) => `${each.hook} ${brief(each)}`).sort();
  const byHook = ["call barred denied refused", "call tardy unknown unknown_outcome", "intent tardy"];
  expect(await hooked()).toEqual(byHook.map((each) => `afterTurn ${each}`));

  // The late record is the write that hangs, so the others queue behind it.
  const release = await hang(folder, defer);
  tardy.open();
  await expect.poll(hooked).toEqual([...byHook, "late tardy ok"].map((each) => `afterTurn ${each}`));
  const paying = play(opened, [call("held")]);
  const reading = await play(opened, [call("look")]);
  expect([reading.statuses, held.runs]).toEqual([["ok"], []]);
  await release();
  expect([(await paying).statuses, held.runs]).toEqual([["ok"], [order()]]);
  await sees(reading.chat, ["call look ok"]);
  expect(JSON.stringify(await trail.list())).not.toContain("A1");
  expect(await trail.problems()).toEqual([]);
});

test("a background call that outlasts an edit of its turn is found by its arguments, and its end by its id", async ({
  world,
  folder,
  defer,
}) => {
  const opened = await world({ model: obedient });
  const bank = gate();
  const slow = refundTool({ background: { after: "1ms" }, run: bank.wait }).tool;
  await opened.addWorker({ agent: { tools: { slow } }, config: { rolloverEvents: 40 } }, { audit: folder, keys });
  await opened.chat.ask(plan(call("slow")), { messageId: "m1" });
  await opened.chat.ask("Never mind.", { replaces: "m1" });
  bank.open();

  const trail = await trailOn(folder, defer);
  const found = async () => (await trail.list({ arguments: order() })).find(({ kind }) => kind === "background");
  await expect.poll(found).toBeDefined();
  const { callId } = (await found())!;
  const ofCall = async () =>
    (await trail.list())
      .filter((record) => record.callId === callId)
      .map(brief)
      .sort();
  await expect.poll(ofCall).toEqual(["background slow running", "call slow ok", "intent slow"]);
});

test("with the store down no once call runs, all else goes on, and the records outlast the conversation", async ({
  world,
  folder,
  defer,
}) => {
  const opened = await world({ model: obedient });
  const [audit, away] = [join(folder, "audit"), join(folder, "away")];
  const { tool: refund, runs } = refundTool({ retry: { attempts: 1 } });
  const page = defineTool({ ...base, effect: "read", run: () => "x".repeat(2500) });
  const agent = { tools: { refund, page }, compaction: "window" } as const;
  const modelOptions = { contextWindow: 2400, maxTokens: 400 };
  await opened.addWorker({ agent, modelOptions, config: { rolloverEvents: 90 } }, { audit, keys });
  await rename(audit, away);

  const { chat } = opened;
  const answer = await chat.ask(plan([call("refund"), call("page")]));
  for (const amount of [1, 2, 3]) await chat.ask(plan(call("page", order(amount))));
  await chat.end();
  await completion(opened, chat);
  const [transcript, histories] = [await chat.transcript(), await opened.histories()];
  await rename(away, audit);

  expect(runs).toEqual([]);
  expect(answer.calls.map(({ status }) => status)).toEqual(["error", "ok"]);
  expect(JSON.stringify(transcript)).toContain("It did not start: The audit record could not be written.");
  expect(histories.length).toBeGreaterThan(1);
  expect(ofType(transcript, "compacted")).not.toEqual([]);
  const trail = await trailOn(audit, defer);
  const expected = [...Array(4).fill("call page ok"), "call refund error unavailable"];
  await expect.poll(async () => (await trail.list()).map(brief).sort(), { timeout: 90_000 }).toEqual(expected);
  for (const amount of [1, 2, 3]) expect(await trail.list({ arguments: order(amount) })).toHaveLength(1);
});

test("a worker without audit runs no once call of an audited turn, and its own turns are caught up", async ({
  world,
  folder,
  defer,
}) => {
  const opened = await world({ model: obedient });
  const { tool: refund, runs } = refundTool({ needsApproval: true });
  const setup = {
    agent: { tools: { refund, look }, compaction: "window" },
    modelOptions: { contextWindow: 2400, maxTokens: 400 },
    config: { deployGrace: "200ms", rolloverEvents: 80 },
  } as const;
  const [{ chat }, trail] = [opened, await trailOn(folder, defer)];
  const audited = await opened.addWorker(setup, { audit: folder, keys });
  const { turn, request } = await untilRequest(chat, call("refund"));
  await audited.shutdown();

  const plain = await opened.addWorker(setup);
  await chat.approve(request.id, { by: "ann" });
  expect((await turn.answer()).calls).toMatchObject([{ status: "error" }]);
  expect(runs).toEqual([]);
  await chat.ask(plan(call("look")));
  expect(ofType(await chat.transcript(), "warning")).toMatchObject([
    { message: expect.stringMatching(/without audit/) },
  ]);
  expect(await trail.list()).toEqual([]);
  const long = opened.newChat();
  for (const letter of "ab") await long.ask(letter.repeat(4000));
  await expect.poll(async () => (await opened.histories(long)).length).toBe(2);
  await plain.shutdown();

  await opened.addWorker(setup, { audit: folder, keys });
  await chat.ask("Hello");
  await expect
    .poll(async () => (await trail.list()).map(brief), { timeout: 90_000 })
    .toEqual(["decision refund approved by ann", "call refund error unavailable by ann", "call look ok"]);
  await long.ask("Hello");
  await expect.poll(() => trail.list({ conversation: long.workflowId })).toMatchObject([{ kind: "gap" }]);
});
