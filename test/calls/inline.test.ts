import { setTimeout as delay } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import { defineConfig, RetryableError, ToolError } from "outlast";
import { expect } from "vitest";
import { ofType, untilAbort } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { activityTypes, taskFailures } from "../support/history.ts";
import { registerSdk } from "../telemetry/support.ts";
import { call, obedient, order, plan, play, refundTool, untilRequest } from "./support.ts";

const inline = (options = {}) => refundTool({ effect: "read", inline: true, retry: { delay: "1ms" }, ...options });

test("an inline call needs no activity, and takes one if it fails or is slow", async ({ world }) => {
  const opened = await world({ model: obedient });
  const attempts: number[] = [];
  const made = {
    quick: inline(),
    broken: inline({ run: () => Promise.reject(new ToolError("No such order.")) }),
    asks: inline({ needsApproval: true }),
    flaky: inline({
      async run(_: unknown, { attempt, checkpoint, lastCheckpoint, progress }: any) {
        if (attempt > 1) return lastCheckpoint;
        progress("Halfway");
        await checkpoint("saved");
        throw new RetryableError("Busy.");
      },
    }),
    slow: inline({
      retry: { attempts: 1 },
      run: (_: unknown, { attempt, signal }: any) => (attempts.push(attempt) === 1 ? untilAbort(signal) : "At last."),
    }),
  };
  const tools = Object.fromEntries(Object.entries(made).map(([name, { tool }]) => [name, tool]));
  await opened.addWorker({ agent: { tools } });

  const steps = [[call("quick"), call("quick", {}), call("broken")], call("flaky"), call("slow")];
  const { chat, statuses, calls, told } = await play(opened, steps);

  expect(statuses).toEqual(["ok", "invalid", "error", "ok", "ok"]);
  expect([told[0], ...told.slice(3)]).toEqual([{ refunded: 5 }, "saved", "At last."]);
  expect(calls[3]?.failures).toEqual([{ attempt: 1, error: "Busy." }]);
  expect(attempts).toEqual([1, 1]);
  const histories = await opened.histories(chat);
  expect(activityTypes(histories).filter((type) => type !== "outlast.model")).toEqual(["flaky", "slow"]);
  expect(taskFailures(histories)).toEqual([]);

  const asked = await untilRequest(opened.newChat(), call("asks"));
  expect(made.asks.runs).toEqual([]);
  await asked.chat.approve(asked.request.id, { by: "ann" });
  expect([(await asked.turn.answer()).calls[0]?.status, made.asks.runs]).toEqual(["ok", [order()]]);
});

test("a read goes inline by itself once it has proved quick, until one call is slow", async ({ start }) => {
  const wasLocal = { auto: [] as boolean[], never: [] as boolean[], gated: [] as boolean[] };
  const inlined = () => wasLocal.auto.filter(Boolean).length;
  const read = (name: keyof typeof wasLocal, options = {}) =>
    refundTool({
      effect: "read",
      ...options,
      run({ amount }, { signal }) {
        const { isLocal } = Context.current().info;
        wasLocal[name].push(isLocal);
        return isLocal && inlined() === 2 ? untilAbort(signal) : amount;
      },
    }).tool;
  const tools = {
    auto: read("auto"),
    never: read("never", { inline: false }),
    gated: read("gated", { check: () => delay(60) }),
  };
  const { chat, histories } = await start({ model: obedient, agent: { tools } });
  const fiveSteps = async () => {
    const steps = [1, 2, 3, 4, 5].map((amount) => Object.keys(tools).map((name) => call(name, order(amount))));
    expect((await chat.ask(plan(...steps))).calls.map(({ status }) => status)).toEqual(Array(15).fill("ok"));
  };

  // One turn is enough, unless a busy machine makes a call slow.
  while (inlined() < 2 && wasLocal.auto.length < 50) await fiveSteps();
  await fiveSteps();

  expect(inlined()).toBe(2);
  expect([...wasLocal.auto.slice(0, 3), ...wasLocal.never, ...wasLocal.gated]).not.toContain(true);
  const runs = await histories();
  expect(taskFailures(runs)).toEqual([]);
  const rows = runs.flatMap(({ events }) => events ?? []).filter((event) => event.markerRecordedEventAttributes);
  expect(rows.map(({ userMetadata }) => String(userMetadata?.summary?.data))).toContainEqual(
    expect.stringMatching(/^"auto · .*amount: \d/),
  );
});

test("a read that fails slowly is no longer inline", async ({ start }) => {
  const wasLocal: boolean[] = [];
  const { tool: look } = refundTool({
    effect: "read",
    async run({ amount }) {
      const { isLocal } = Context.current().info;
      wasLocal.push(isLocal);
      if (isLocal) throw await delay(60, new ToolError("It is down."));
      return amount;
    },
  });
  const { chat } = await start({ model: obedient, agent: { tools: { look } } });
  const fiveSteps = plan(...[1, 2, 3, 4, 5].map((amount) => call("look", order(amount))));
  while (!wasLocal.slice(0, -1).includes(true) && wasLocal.length < 50) await chat.ask(fiveSteps);

  expect(wasLocal.slice(wasLocal.indexOf(true)).slice(0, 2)).toEqual([true, false]);
});

test("a worker that has just loaded a run does not call inline, since that call may have killed the last", async ({
  world,
  defer,
}) => {
  const sdk = registerSdk(defer);
  const opened = await world({ model: obedient });
  const agent = { tools: { asks: inline({ needsApproval: true }).tool, quick: inline().tool } };
  const first = await opened.addWorker({ agent });
  const { chat, turn, request } = await untilRequest(opened.newChat(), call("asks"), call("quick"));
  await first.shutdown();
  await opened.addWorker({ agent });

  await chat.approve(request.id, { by: "ann" });

  expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "ok"]);
  expect(activityTypes(await opened.histories(chat)).filter((type) => type !== "outlast.model")).toEqual(["asks"]);
  expect(await sdk.counts("outlast.handed_back", "tool")).toEqual({});
  expect(sdk.named("execute_tool asks").map(({ attributes }) => attributes["outlast.call.status"])).toEqual([
    "needs_approval",
    "ok",
  ]);
});

test.for([
  [{ effect: "once" }, 'only a tool with effect "read"'],
  [{ taskQueue: "heavy" }, "an inline call runs on its conversation's worker"],
  [{ background: { after: "1s" } }, "an inline call runs on its conversation's worker"],
] as const)("inline is refused beside %j", ([options, message]) => {
  const model = { provider: "bedrock", id: "any", options: {} } as never;
  expect(() => defineConfig({ agents: { a: { model, tools: { t: inline(options).tool } } } })).toThrow(message);
});

test("the waits between attempts go on growing after an inline one", async ({ start }) => {
  const retry = { attempts: 3, delay: "10ms", factor: 3 };
  const { tool } = inline({ retry, run: () => Promise.reject(new RetryableError("Busy.")) });
  const opened = await start({ model: obedient, agent: { tools: { busy: tool } } });

  const { chat, calls } = await play(opened, [call("busy")]);

  expect(calls[0]?.failures).toHaveLength(3);
  const events = (await opened.histories(chat))[0]!.events!;
  const onQueue = events.find((event) => event.activityTaskScheduledEventAttributes?.activityType?.name === "busy");
  expect(onQueue?.activityTaskScheduledEventAttributes?.retryPolicy?.initialInterval?.nanos).toBe(30_000_000);
});

test("a reply keeps its time in a replay when its inline call outlasts the workflow task", async ({ start }) => {
  // The inline attempt uses up its whole second, and then an ordinary activity answers.
  const run = (_: unknown, { signal }: any) => (Context.current().info.isLocal ? untilAbort(signal) : "At last.");
  const agent = { tools: { slow: inline({ run }).tool } };
  const opened = await start({
    agent,
    // A replay joins two tasks only if the one before them had no command either.
    async model(request) {
      await opened.temporal.workflow.getHandle(chat.workflowId).signal("ping");
      await chat.transcript();
      return obedient(request);
    },
  });
  const chat = opened.newChat();
  // The SDK ends a task at four fifths of its timeout, as it does at once if a query waits.
  const options = {
    workflowId: chat.workflowId,
    taskQueue: opened.settings.taskQueue,
    workflowTaskTimeout: "1s",
  } as const;
  await opened.temporal.workflow.start("outlastConversation", { ...options, args: [{ version: 1, agent: "agent" }] });
  const { calls } = await chat.ask(plan(call("slow")));
  const live = await chat.transcript();

  await opened.worker.shutdown();
  await opened.addWorker({ agent });

  expect(calls.map(({ status }) => status)).toEqual(["ok"]);
  const histories = await opened.histories(chat);
  const events = histories[0]!.events!;
  const toCallEnd = events.slice(
    0,
    events.findIndex((event) => event.activityTaskScheduledEventAttributes?.activityType?.name === "slow"),
  );
  const sinceReply = toCallEnd.slice(toCallEnd.findLastIndex((event) => event.activityTaskCompletedEventAttributes));
  // With only one task, the call would not have outlasted it, and the replay would prove nothing.
  expect(sinceReply.filter((event) => event.workflowTaskStartedEventAttributes).length).toBeGreaterThan(1);
  expect(ofType(live, "model_replied")).toHaveLength(2);
  expect(await chat.transcript()).toEqual(live);
  expect(taskFailures(histories)).toEqual([]);
});
