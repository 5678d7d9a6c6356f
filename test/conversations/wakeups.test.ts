import { defineTool, RetryableError, ToolError, wakeTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { z } from "zod";
import { gate, next, ofType } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { networkTo } from "../support/network.ts";

const ship = defineTool({
  description: "Ships.",
  input: z.object({ fails: z.boolean().optional() }),
  effect: "once",
  retry: { delay: "10ms" },
  run({ fails }, { wake, attempt }) {
    wake({ after: "3d", message: `Attempt ${attempt}` });
    if (attempt === 1) throw fails ? new ToolError("No stock.") : new RetryableError("Busy.");
    return "shipped";
  },
});

/** A message is the JSON of the reply to give. A wake-up that says "again" sets another. */
function script({ text, step, messages }: MockRequest) {
  if (/wake-up is due.*again/.test(JSON.stringify(messages.at(-1))))
    return { calls: [{ tool: "remind", input: { after: "1ms", message: "again" } }] };
  return step === 0 && text.startsWith("{") ? JSON.parse(text) : "Done.";
}

const remind = (...inputs: object[]) => JSON.stringify({ calls: inputs.map((input) => ({ tool: "remind", input })) });

test("wake-ups start one turn each, within their limits, and can be listed and cancelled", async ({
  start,
  expect,
}) => {
  const { newChat, client, histories } = await start({
    model: script,
    agent: {
      tools: { remind: wakeTool(), ship, hold: { ...ship, effect: "idempotent" } },
      timeZone: "America/New_York",
      limits: { wakeups: 3, wakeTurns: 4, wakeAhead: "3650d" },
    },
    config: { rolloverEvents: 100 },
  });
  const statuses = ({ calls }: { calls: { status: string }[] }) => calls.map(({ status }) => status);

  async function chain() {
    const chat = newChat();
    await chat.ask(remind({ after: "1ms", message: "again" }));
    const refused = await next(chat, "call_finished", ({ status }) => status === "denied");
    expect(refused.error?.message).toContain("limits.wakeTurns");
    await chat.turn(refused.turn).answer();
    expect(ofType(await chat.transcript(), "turn_started").filter(({ automatic }) => automatic)).toHaveLength(4);
    expect(statuses(await chat.ask(remind({ after: "1d", message: "Later." })))).toEqual(["ok"]);
    expect(taskFailures(await histories(chat))).toEqual([]);
    await chat.end();
    expect(await chat.wakeups()).toEqual([]);
  }

  async function times() {
    const chat = newChat();
    const bad = [{ at: "2090-02-30T09:00" }, { after: "soon" }, {}, { at: "2020-01-01" }, { after: "99999d" }];
    const refused = await chat.ask(remind(...bad.map((when) => ({ ...when, message: "x" }))));
    expect(statuses(refused)).toEqual(["error", "error", "error", "denied", "denied"]);
    const year = new Date().getFullYear() + 2;
    const good = ["07-01T09:00", "01-01 09:00:30", "03-01T09:00+09:00"].map((rest) => `${year}-${rest}`);
    await chat.ask(remind(...good.map((at) => ({ at, message: at }))));
    const [first, second, third] = await chat.wakeups();
    expect([first!.at, second!.at, third!.at]).toEqual([
      `${year}-01-01T14:00:30.000Z`,
      `${year}-03-01T00:00:00.000Z`,
      `${year}-07-01T13:00:00.000Z`,
    ]);
    expect(statuses(await chat.ask(remind({ after: "1d", message: "One too many." })))).toEqual(["denied"]);
    await chat.cancelWakeup(first!.id);
    const { calls } = await chat.ask(remind({ cancel: second!.id }));
    expect(await chat.result(calls[0]!.id)).toMatchObject({ wakeups: [{ id: third!.id }] });
    expect(await chat.wakeups()).toEqual([third]);
  }

  async function fromCode() {
    const chat = newChat();
    const calls = [
      { tool: "ship" },
      { tool: "ship", input: { fails: true } },
      { tool: "remind", input: { after: "9d", message: "Later." } },
    ];
    await chat.ask(JSON.stringify({ calls }), { messageId: "m1" });
    expect(await chat.wakeups()).toMatchObject([{ message: "Attempt 2" }, { message: "Later." }]);
    await chat.ask("Never mind.", { replaces: "m1" });
    expect(await chat.wakeups()).toMatchObject([{ message: "Attempt 2" }]);
    expect(statuses(await client.run("agent", remind({ after: "1s", message: "x" })))).toEqual(["denied"]);
  }

  async function fromIdempotentCall() {
    const chat = newChat();
    const hold = JSON.stringify({ calls: [{ tool: "hold" }] });
    await chat.ask(hold, { messageId: "m1" });
    const [first] = await chat.wakeups();
    await chat.ask("Never mind.", { messageId: "m2", replaces: "m1" });
    expect(await chat.wakeups()).toEqual([first]);
    const { calls } = await chat.ask(hold, { replaces: "m2" });
    expect(await chat.wakeups()).toMatchObject([{ callId: calls[0]!.id }]);
  }

  await Promise.all([chain(), times(), fromCode(), fromIdempotentCall()]);
});

test("a wake-up keeps a conversation from its idle timeout", async ({ start, expect }) => {
  const agent = { tools: { remind: wakeTool() }, idleTimeout: "100ms" } as const;
  const { chat, temporal } = await start({ model: script, agent });
  await chat.ask(remind({ after: "1s", message: "Check in." }));
  const result = await temporal.workflow.getHandle(chat.workflowId).result();
  expect(result).toMatchObject({ ended: "idle", last: { messageId: expect.stringMatching(/^wake_/) } });
});

test("a call whose outcome is unknown keeps its wake-up, unless it is found not to have happened", async ({
  world,
  defer,
  expect,
}) => {
  const [isCut, stuck] = [gate(), gate()];
  const unsure = defineTool({
    description: "Ships.",
    input: z.object({ end: z.string() }),
    effect: "once",
    heartbeatTimeout: "2s",
    async run({ end }, { wake, checkpoint }) {
      wake({ after: "3d", message: end });
      if (end !== "lost") throw new Error("socket hang up");
      await checkpoint("sent");
      network.cut();
      isCut.open();
      await stuck.opened;
    },
    reconcile: ({ end }) => (/^(not )?found/.test(end) ? { happened: end === "found" } : undefined),
  });
  const opened = await world({ model: script });
  const { chat } = opened;
  const setup = {
    agent: { tools: { unsure, held: { ...unsure, onUnknown: "hold" as const } } },
    config: { rolloverEvents: 40 },
  };
  const network = await networkTo(opened.settings.address, defer);
  await opened.addWorker(setup, { address: network.address });
  defer(network.mend);
  defer(stuck.open);
  const ship = (tool: string, ...ends: string[]) =>
    JSON.stringify({ calls: ends.map((end) => ({ tool, input: { end } })) });
  const messages = async () => (await chat.wakeups()).map(({ message }) => message).sort();

  await chat.ask(ship("unsure", "found", "not found", "unknown"));
  const repeat = await chat.send(ship("unsure", "unknown"));
  await chat.approve((await next(repeat, "request_opened")).request.id, { by: "dana" });
  await repeat.answer();
  expect(await messages()).toEqual(["found", "unknown"]);
  await expect.poll(() => chat.unsettled()).toHaveLength(2);
  for (const { id } of await chat.unsettled()) await chat.settle(id, { by: "dana", happened: false });
  await expect.poll(messages).toEqual(["found"]);

  const held = await chat.send(ship("held", "held"));
  const { request } = await next(held, "request_opened");
  await chat.settle(request.id, { by: "dana", happened: true });
  await held.answer();
  const lost = await chat.send(ship("unsure", "lost"));
  await isCut.opened;
  await opened.addWorker(setup);
  expect((await lost.answer()).calls).toMatchObject([{ status: "unknown" }]);
  expect(await messages()).toEqual(["found", "held", "lost"]);
});
