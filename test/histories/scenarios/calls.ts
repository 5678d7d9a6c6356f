import { agentTool, defineTool, type HookContext, RetryableError, ToolError } from "outlast";
import { expect } from "vitest";
import { READ, startServer } from "../../mcp/support.ts";
import { gate, next, turnError, untilAbort } from "../../support/events.ts";
import { textOf } from "../../support/history.ts";
import { record } from "../recorder.ts";
import { KEYS } from "../stored.ts";
import { call, fail, obedient, tool, tools } from "../tools.ts";

const statuses = (answer: { calls: { status: string }[] }) => answer.calls.map(({ status }) => status);

record(
  "calls",
  { model: [call("look", "down", "pay", "nonsense"), { fault: "throttle" }, "Done."] },
  async ({ chat }) => {
    expect(statuses(await chat.ask("Go"))).toEqual(["ok", "ok", "ok", "invalid"]);
    await chat.end();
  },
);

// It ends with a request open, as a conversation that is still running at an upgrade.
record(
  "requests",
  { agent: { onRequest: () => {} }, model: [call("refund", "refund"), call("lost"), "Done.", call("refund")] },
  async ({ chat }) => {
    const turn = await chat.send("Go");
    let approvals = 0;
    for await (const event of turn.events()) {
      if (event.type !== "request_opened") continue;
      const { id, kind } = event.request;
      if (kind === "unknown") await chat.settle(id, { by: "operator", happened: true });
      else await (++approvals === 1 ? chat.approve(id, { by: "operator" }) : chat.deny(id, { by: "operator" }));
    }
    await next(await chat.send("This one is left waiting"), "request_opened");
  },
);

const surplus = [{ calls: [{ tool: "refund", input: { n: 1, dry_run: true } }] }, "Done."];

record("dropped-argument", { agent: { tools }, model: surplus }, async ({ chat }) => {
  const turn = await chat.send("Refund it");
  await chat.approve((await next(turn, "request_opened")).request.id, { by: "operator" });
  expect(statuses(await turn.answer())).toEqual(["ok"]);
  await chat.end();
});

const finish = gate<string>();
const overdue = {
  expires: { ...tools.refund, requestTimeout: "100ms" },
  late: defineTool({ ...tool, effect: "once", timeout: "100ms", run: () => finish.opened }),
} as const;

record("overdue", { agent: { tools: overdue }, model: obedient }, async ({ chat }) => {
  expect(statuses(await chat.ask("Call expires late"))).toEqual(["denied", "unknown"]);
  finish.open("paid");
  await next(chat, "call_resolved");
  await chat.end();
});

record("control", { model: obedient }, async ({ chat, temporal }) => {
  await next(await chat.send("Call slow"), "call_started");
  await chat.send("Steer", { whenBusy: "steer" });
  await (await chat.send("Withdrawn")).cancel();
  await chat.ask("Interrupt", { whenBusy: "interrupt" });
  const last = await chat.send("Call slow");
  await next(last, "call_started");
  await temporal.workflow.getHandle(chat.workflowId).cancel();
  await turnError(last.answer());
});

record(
  "hooks",
  {
    agent: {
      beforeTurn: ({ call }) => call<string>("look", { n: 0 }),
      afterTurn: ({ call }) => Promise.all([call("pay", { n: 0 }), call("lost", { n: 1 })]),
    },
  },
  async ({ chat }) => {
    await chat.ask("Go");
    await chat.end();
  },
);

record("mcp", { model: obedient, settings: { keys: KEYS } }, async ({ newChat, worker, addWorker, defer }) => {
  const { url } = await startServer(defer, { search: READ, save: {} });
  await worker.shutdown();
  await addWorker({ agent: { mcp: { content: { url, auth: "actor", defaults: { needsApproval: false } } } } });
  const chat = newChat({ actor: { id: "u1", token: "a-token" } });
  expect(statuses(await chat.ask("Call search save"))).toEqual(["ok", "ok"]);
  await chat.end();
  return [chat];
});

const inline = { ...tool, effect: "read", inline: true } as const;
let slowRuns = 0;
const inlined = {
  quick: defineTool({ ...inline, run: () => "ok" }),
  broken: defineTool({ ...inline, run: () => fail(new ToolError("No such page")) }),
  flaky: defineTool({ ...inline, run: (_, { attempt }) => (attempt > 1 ? "ok" : fail(new RetryableError("Busy"))) }),
  slow: defineTool({ ...inline, run: (_, { signal }) => (++slowRuns > 1 ? "ok" : untilAbort(signal)) }),
};

record("inline", { agent: { tools: inlined }, model: obedient }, async ({ chat }) => {
  expect(statuses(await chat.ask("Call quick broken flaky"))).toEqual(["ok", "error", "ok"]);
  expect(statuses(await chat.ask("Call slow"))).toEqual(["ok"]);
  await chat.end();
});

// Three quick calls make the fourth inline. That one fails and is tried again, so the fifth is an activity.
const proving = defineTool({
  ...tool,
  effect: "read",
  run: ({ n }, { attempt }) => (n === 3 && attempt === 1 ? fail(new RetryableError("Busy")) : "ok"),
});

record(
  "inline-by-itself",
  {
    agent: { tools: { proving } },
    model: ({ step }) => (step < 5 ? { calls: [{ tool: "proving", input: { n: step } }] } : "Done."),
  },
  async ({ chat, histories }) => {
    expect(statuses(await chat.ask("Go"))).toEqual(Array(5).fill("ok"));
    await chat.end();
    expect(textOf(await histories())).toContain("proving · n: 3");
    return [chat];
  },
);

// The call after the approval is the new worker's first, so it is declined.
const gated = { quick: inlined.quick, asks: { ...inlined.quick, needsApproval: true } };
const hooked = { tools: gated, beforeTurn: ({ call }: HookContext) => call<string>("quick", { n: 0 }) };

record("inline-declined", { agent: hooked, model: obedient }, async ({ chat, worker, addWorker }) => {
  const turn = await chat.send("Call asks quick");
  const { request } = await next(turn, "request_opened");
  await worker.shutdown();
  await addWorker({ agent: hooked });
  await chat.approve(request.id, { by: "operator" });
  expect(statuses(await turn.answer())).toEqual(["ok", "ok"]);
  await chat.end();
});

// Many conversations at once, so that both calls of a step end in one workflow task. Their order then rests on awaits.
const mixed = {
  ...tools,
  sign: defineTool({ description: "Sign.", input: tool.input, effect: "once" }),
  found: { ...tools.lost, reconcile: () => ({ happened: true }) },
  later: { ...tools.look, background: { after: "1m" } },
  clerk: agentTool("agent", { input: tool.input }),
} as const;
const PAIRS = ["later found", "clerk found", "look sign", "sign look", "sign lost", "sign refund", "clerk refund"];

record("one-task", { agent: { tools: mixed }, model: obedient }, ({ newChat }) =>
  Promise.all(
    PAIRS.map(async (pair) => {
      const chat = newChat();
      await next(await chat.send(`Call ${pair}`), pair.includes("found") ? "turn_ended" : "request_opened");
      return chat;
    }),
  ),
);
