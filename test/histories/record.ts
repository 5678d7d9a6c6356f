// `npm run record-histories` writes each scenario that has no stored history yet. A released one is never replaced.
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { agentTool, defineTool, type HookContext, RetryableError } from "outlast";
import type { Worker } from "outlast/worker";
import { z } from "zod";
import { newKey } from "../../stores/keys.ts";
import { morningOn } from "../schedules/support.ts";
import { next, turnError, untilAbort } from "../support/events.ts";
import {
  test as base,
  type Defer,
  QUICK_RETRY,
  type WorkerSetup,
  type World,
  type WorldOptions,
} from "../support/harness.ts";
import { bytesOf, type History } from "../support/history.ts";

const fileOf = (name: string, run: number) => new URL(`stored/${name}-${run + 1}.pb.gz`, import.meta.url);
const call = (...tools: string[]) => ({ calls: tools.map((tool, n) => ({ tool, input: { n } })) });
const tool = { description: "A tool.", input: z.object({ n: z.number() }), retry: QUICK_RETRY };
const fail = (error: Error) => Promise.reject(error);
const tools = {
  look: defineTool({ ...tool, effect: "read", run: ({ n }) => `page ${n} `.padEnd(2000, "x") }),
  down: defineTool({ ...tool, effect: "idempotent", fallback: "stale", run: () => fail(new Error("Down")) }),
  pay: defineTool({
    ...tool,
    effect: "once",
    run: (_, { attempt }) => (attempt > 1 ? "paid" : fail(new RetryableError("Busy"))),
  }),
  refund: defineTool({ ...tool, effect: "once", needsApproval: true, run: () => "refunded" }),
  lost: defineTool({
    ...tool,
    effect: "once",
    onUnknown: "hold",
    reconcile: () => undefined,
    run: () => fail(new Error("Lost")),
  }),
  slow: defineTool({ ...tool, effect: "once", run: (_, { signal }) => untilAbort(signal) }),
};

/** `play` may return the workflows to record. Otherwise it is the world's chat. */
function record(
  name: string,
  options: WorldOptions & WorkerSetup,
  play: (world: World & { worker: Worker }, defer: Defer) => Promise<unknown>,
) {
  base.skipIf(existsSync(fileOf(name, 0)))(name, async ({ start, defer }) => {
    const world = await start({ ...options, agent: { tools, ...options.agent } });
    const others = await play(world, defer);
    const workflows = Array.isArray(others) ? others : [world.chat];
    const histories = (await Promise.all(workflows.map((each) => world.histories(each)))).flat();
    mkdirSync(new URL("stored/", import.meta.url), { recursive: true });
    for (const [run, history] of histories.entries()) {
      writeFileSync(fileOf(name, run), gzipSync(bytesOf(anonymous(history))));
    }
  });
}

/** Identities name the machine that made the recording. */
function anonymous(history: History): History {
  const visit = (value: any): void => {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array) return;
    if (value.identity) value.identity = "recorder";
    if (value.normalName) value.name = "sticky";
    if (value.stackTrace) value.stackTrace = "";
    Object.values(value).forEach(visit);
  };
  visit(history);
  return history;
}

record(
  "calls",
  { model: [call("look", "down", "pay", "nonsense"), { fault: "throttle" }, "Done."] },
  async ({ chat }) => {
    await chat.ask("Go");
    await chat.end();
  },
);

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

record("control", { model: ({ text }) => (text === "Slow" ? call("slow") : "Done.") }, async ({ chat, temporal }) => {
  await next(await chat.send("Slow"), "call_started");
  await chat.send("Steer", { whenBusy: "steer" });
  await (await chat.send("Withdrawn")).cancel();
  await chat.ask("Interrupt", { whenBusy: "interrupt" });
  const last = await chat.send("Slow");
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

let page = 0;
record(
  "rollover",
  {
    config: { rolloverEvents: 60 },
    agent: { instructions: () => "Read on.", idleTimeout: "1s" },
    modelOptions: { contextWindow: 3000, maxTokens: 500 },
    model: ({ system }) =>
      system.startsWith("Summarize") ? "The gist." : { calls: [{ tool: "look", input: { n: ++page } }] },
  },
  async ({ chat, temporal }) => {
    await turnError(chat.ask("Read to the step limit"));
    await temporal.workflow.getHandle(chat.workflowId).result();
  },
);

const children = {
  ...tools,
  slow: { ...tools.slow, background: { after: "50ms" } },
  sign: defineTool({ description: "Sign.", input: tool.input, effect: "once" }),
  clerk: agentTool("agent", { input: tool.input }),
} as const;

record(
  "children",
  {
    agent: { tools: children },
    model: ({ text, step }) => (step > 0 ? "Done." : text === "Go" ? call("slow", "sign", "clerk") : call("refund")),
  },
  async ({ chat }) => {
    const turn = await chat.send("Go");
    const asked = (kind: string) => next(turn, "request_opened", ({ request }) => request.kind === kind);
    const [result, approval] = await Promise.all([asked("result"), asked("approval"), next(turn, "call_backgrounded")]);
    const running = await chat.children();
    await chat.resolve(result.request.id, "signed");
    await chat.approve(approval.request.id, { by: "operator" });
    await chat.end();
    return [chat, ...running];
  },
);

record("scheduled", {}, async (world, defer) => {
  await world.worker.shutdown();
  const beforeTurn = ({ call }: HookContext) => call("look", { n: 1 }).then(() => "Notes.");
  const { run } = await morningOn(world, defer, { agent: { tools, beforeTurn, afterTurn: () => {} } });
  return [await run()];
});

record(
  "audit",
  { model: [call("look", "pay"), call("refund"), "Done.", call("look"), "Done."] },
  async (world, defer) => {
    const { chat, temporal } = world;
    const audit = mkdtempSync(join(tmpdir(), "outlast-test-"));
    await world.worker.shutdown();
    await world.addWorker({ agent: { tools } }, { audit, keys: newKey("k1") });
    defer(() => rmSync(audit, { recursive: true, force: true }));
    const turn = await chat.send("Go");
    await chat.approve((await next(turn, "request_opened")).request.id, { by: "operator" });
    await turn.answer();
    rmSync(audit, { recursive: true });
    await chat.ask("This one is left with a courier");
    await chat.end();
    await temporal.workflow.getHandle(chat.workflowId).result();
    mkdirSync(audit);
    const events = (await world.histories()).flatMap((history) => history.events ?? []);
    const couriers = events.flatMap(
      (event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution ?? [],
    );
    await Promise.all(couriers.map(({ workflowId }) => temporal.workflow.result(workflowId!)));
    return [chat, ...couriers];
  },
);
