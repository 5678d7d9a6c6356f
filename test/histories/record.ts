// `npm run record-histories` writes each scenario that has no stored history yet. A released one is never replaced.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { defineTool, RetryableError } from "outlast";
import { z } from "zod";
import { next, turnError, untilAbort } from "../support/events.ts";
import { test as base, QUICK_RETRY, type WorkerSetup, type World, type WorldOptions } from "../support/harness.ts";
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

function record(name: string, options: WorldOptions & WorkerSetup, play: (world: World) => Promise<unknown>) {
  base.skipIf(existsSync(fileOf(name, 0)))(name, async ({ start }) => {
    const world = await start({ ...options, agent: { tools, ...options.agent } });
    await play(world);
    mkdirSync(new URL("stored/", import.meta.url), { recursive: true });
    for (const [run, history] of (await world.histories()).entries()) {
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
