import { randomUUID } from "node:crypto";
import { agentTool, defineTool, ToolError } from "outlast";
import type { Conversation } from "outlast/client";
import type { MockRequest } from "outlast/testing";
import { z } from "zod";
import { effectsCut } from "../../core/journal/compaction.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { gate, next, turnError, untilAbort } from "../support/events.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { call, Order, obedient, order, plan } from "./support.ts";

/** A bank that drops repeats by key. It takes each charge, and then ends the call as `fates` says for that order. */
function bankWith(fates: Record<string, ("lost" | "hangs" | "refused" | "declined" | "ok")[]>) {
  const keys: Record<string, string[]> = {};
  const undone: string[] = [];
  const declines = gate();
  const begun = Object.fromEntries(Object.keys(fates).map((id) => [id, gate()]));
  const charge = defineTool({
    description: "Charge.",
    input: Order.extend({ notify: z.boolean().default(true), memo: z.string().optional() }),
    effect: "idempotent",
    retry: { ...QUICK_RETRY, attempts: 2 },
    run({ order_id }, { idempotencyKey, signal }) {
      const fate = fates[order_id]?.shift();
      if (fate === "refused") throw new ToolError("The first request is still in progress.");
      keys[order_id] = [...(keys[order_id] ?? []), idempotencyKey];
      begun[order_id]?.open();
      if (fate === "lost") throw new Error("The line broke.");
      if (fate === "declined") return declines.opened.then(() => Promise.reject(new ToolError("Declined.")));
      return fate === "hangs" ? untilAbort(signal) : "Charged.";
    },
  });
  const undo = ({ order_id }: { order_id: string }) => undone.push(order_id);
  /** The keys that an order was sent with, each as the place of its first use. */
  const pattern = (id: string) => keys[id]!.map((key) => keys[id]!.indexOf(key));
  const later = { ...charge, background: { after: "1m" as const } };
  const soon = { ...charge, background: { after: "1ms" as const } };
  const tools = { charge, later, soon, reserve: { ...charge, undo }, clerk: agentTool("agent") };
  return { tools, begun, declines, undone, pattern };
}

const model = (request: MockRequest) => obedient({ ...request, text: request.text.split("\n").at(-1)! });
const charge = (id: string, tool = "charge") => call(tool, order(5, id));

test("an idempotent call that may have taken effect keeps its key until a repeat succeeds", async ({
  start,
  expect,
}) => {
  const bank = bankWith({
    between: ["lost", "lost"],
    stopped: ["hangs", "refused"],
    below: ["lost", "lost"],
    above: ["lost", "lost"],
    apart: ["lost", "lost"],
    spelled: ["lost", "lost"],
    twice: ["lost", "lost", "ok", "lost", "lost"],
    detached: ["declined"],
  });
  const { newChat, histories } = await start({ model, agent: { tools: bank.tools }, config: { rolloverEvents: 60 } });
  const clerk = (...steps: object[]) => call("clerk", { task: plan(...steps) });
  const play = async (chat: Conversation, ...plans: object[][]) => {
    for (const steps of plans) await chat.ask(plan(...steps));
    expect(taskFailures(await histories(chat))).toEqual([]);
  };

  async function stopped() {
    const [chat, again] = [newChat(), charge("stopped")];
    const turn = await chat.send(plan(again));
    await bank.begun.stopped!.opened;
    await turn.cancel();
    await turnError(turn.answer());
    await play(chat, [again], [again, again], [again]);
  }

  async function detached() {
    const [chat, again] = [newChat(), charge("detached", "soon")];
    await chat.ask(plan(again));
    bank.declines.open();
    await next(chat, "turn_started", ({ automatic }) => automatic === true);
    await chat.ask(plan(again));
    await expect.poll(() => bank.pattern("detached")).toEqual([0, 1]);
  }

  const [between, twice] = [charge("between"), charge("twice")];
  const spelled = call("charge", { order_id: "spelled", amount: "5", notify: true });
  await Promise.all([
    play(newChat(), [between, charge("other"), between, between, charge("other"), between]),
    stopped(),
    detached(),
    play(newChat(), [twice, twice, charge("other"), twice], [twice]),
    play(newChat(), [spelled], [charge("spelled"), spelled, charge("other"), spelled]),
    play(newChat(), [clerk(charge("below"))], [charge("below")]),
    play(newChat(), [charge("above")], [clerk(charge("above"))], [charge("above")]),
    play(newChat(), [charge("apart", "later")], [charge("apart", "later")]),
  ]);
  expect(["between", "stopped", "below", "above", "apart", "spelled", "twice"].map(bank.pattern)).toEqual([
    [0, 0, 0, 0, 4],
    [0, 0, 0, 3],
    [0, 0, 0],
    [0, 0, 0, 3],
    [0, 0, 0],
    [0, 0, 0, 0, 4],
    [0, 0, 0, 3, 3, 3],
  ]);
});

test("such a call keeps its key however it is spelled, if it is long, and after many other failures", async ({
  start,
  expect,
}) => {
  const others = Array.from({ length: 20 }, (_, n) => `other-${n}`);
  const bank = bankWith(Object.fromEntries(["first", ...others].map((id) => [id, ["lost", "lost"]])));
  const { chat } = await start({ model, agent: { tools: bank.tools } });
  const first = { ...order(5, "first"), memo: "Long. ".repeat(500) };

  await chat.ask(plan(call("charge", { ...first, notify: true })));
  await chat.ask(plan(...others.map((id) => charge(id))));
  await chat.ask(plan(call("charge", { ...first, amount: "5" })));

  expect(bank.pattern("other-19")).toEqual([0, 0]);
  expect(bank.pattern("first")).toEqual([0, 0, 0]);
});

test("edits, forks and undos know of such a call, and of the key that its repeat had", async ({ start, expect }) => {
  const bank = bankWith({ edited: ["hangs"], forked: ["lost", "lost"], undone: ["hangs"] });
  const { newChat, mock } = await start({ model, agent: { tools: bank.tools } });

  async function edited() {
    const chat = newChat();
    await chat.send(plan(charge("edited")), { messageId: "m1" });
    await bank.begun.edited!.opened;
    await chat.ask("To Rome instead.", { replaces: "m1" });
    const { messages } = mock.requests.findLast(({ text }) => text.includes("To Rome"))!;
    const told = messages.flatMap(({ texts }) => texts).join();
    expect(told).toContain('"order_id":"edited","amount":5},"status":"unknown"');
  }

  async function forked() {
    const [chat, text] = [newChat(), plan(charge("forked"))];
    for (const messageId of ["m1", "m2"]) await chat.ask(text, { messageId });
    await (await chat.fork(randomUUID(), { before: "m2" })).ask(text);
    await chat.ask(text, { replaces: "m2" });
    expect(bank.pattern("forked")).toEqual([0, 0, 0, 0, 0]);
  }

  async function undone() {
    const [chat, text] = [newChat(), plan(charge("undone", "reserve"))];
    const turn = await chat.send(text);
    await bank.begun.undone!.opened;
    expect((await turn.undo()).notUndone).toMatchObject([{ reason: "outcome_unknown" }]);
    await chat.ask(text, { messageId: "m2" });
    expect((await chat.turn("m2").undo()).undone).toHaveLength(1);
    await chat.ask(text, { replaces: "m2" });
    expect([bank.pattern("undone"), bank.undone]).toEqual([[0, 0, 2], ["undone"]]);
  }

  await Promise.all([edited(), forked(), undone()]);
});

test("a compaction reminds the model of the failed calls that ran, or may have", ({ expect }) => {
  const spec = { tools: [{ name: "charge", effect: "idempotent" }] };
  const failed = (n: number, kind: string, unproven?: true) => {
    return {
      type: "outcome",
      callId: `call_${n}`,
      tool: "charge",
      input: { n },
      status: "error",
      error: { kind },
      unproven,
    };
  };
  const entries = [{ type: "agent", spec }, failed(1, "timeout", true), failed(2, "bad_result"), failed(3, "failed")];
  const context = entries.map((entry, index) => ({ ...entry, seq: index + 1, turn: "m1" })) as unknown as Entry[];
  const reminder = effectsCut(context, { through: 4, keep: [] }, "m1");
  expect(reminder).toEqual(['charge {"n":1} (unknown)', 'charge {"n":2} (ok)']);
});
