import { type Agent, agentTool, defineTool, type ScheduledRun } from "outlast";
import { describe } from "vitest";
import { z } from "zod";
import { projectOf } from "../support/cli.ts";
import { next, ofType, turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import {
  briefingIn,
  endOf,
  MORNING,
  memoryIn,
  morningOn,
  removeSchedulesAfter,
  runToEnd,
  settleWhileDelivering,
} from "./support.ts";

const DENIED = { fault: "denied" } as const;
const publish = defineTool({
  description: "Publish.",
  input: z.object({}),
  effect: "once",
  needsApproval: true,
  run: () => "Published.",
});
const publishes = ({ step }: { step: number }) => (step === 0 ? { calls: [{ tool: "publish" }] } : "Done.");

describe.concurrent("a scheduled run", () => {
  test("is a conversation for its actor, which can be listed, approved and read", async ({ world, defer, expect }) => {
    const w = await world({ model: publishes });
    const actor = { id: "u1", claims: { plan: "pro" } };
    const { delivered } = await morningOn(w, defer, { agent: { tools: { publish } }, schedule: { actor } });
    const run = await w.client.schedules.trigger("morning");
    const { workflowId, scheduledAt } = run;
    const chat = w.client.conversationOf(workflowId, { actor });

    const { request } = await next(run, "request_opened");
    await expect.poll(() => w.client.requests()).toMatchObject([{ workflowId, id: request.id }]);
    expect(await w.client.list()).toMatchObject([{ workflowId, agent: "agent", open: true }]);
    await expect(w.client.schedules.trigger("morning")).rejects.toMatchObject({ code: "running" });
    await expect(chat.send("And this.")).rejects.toMatchObject({ code: "ended" });
    await chat.approve(request.id, { by: "editor" });

    expect((await run.answer()).text).toBe("Done.");
    expect((await endOf(w, workflowId)).status).toBe("COMPLETED");
    expect(delivered).toMatchObject([
      { schedule: "morning", scheduledAt, workflowId, actor, answer: { text: "Done." } },
    ]);
    expect(ofType(await chat.transcript(), "turn_started")).toMatchObject([{ text: MORNING.message }]);
    const last = { workflowId, scheduledAt, status: "completed", summary: "Done." };
    expect(await w.client.schedules.get("morning")).toMatchObject({ runs: 1, last });
  });

  test("starts at 07:00 on both sides of a daylight-saving change, and knows its time", async ({
    world,
    defer,
    expect,
  }) => {
    const w = await world();
    const seen: (ScheduledRun | undefined)[][] = [[], [], []];
    const { delivered } = await morningOn(w, defer, {
      schedule: { cron: "0 7 8-10 3 *", timeZone: "America/New_York" },
      agent: {
        instructions: ({ schedule }) => `Run ${seen[0]!.push(schedule)}.`,
        beforeTurn: ({ schedule }) => void seen[1]!.push(schedule),
        afterTurn: ({ schedule }) => seen[2]!.push(schedule),
      },
    });
    const period = { from: "2025-03-08T07:00-05:00", to: "2025-03-10T07:00-04:00" };
    const times = ["2025-03-08T12:00:00.000Z", "2025-03-09T11:00:00.000Z", "2025-03-10T11:00:00.000Z"];
    await w.client.schedules.pause("morning");
    expect(await w.client.schedules.backfill("morning", period)).toEqual(times);

    await expect.poll(() => delivered.map(({ scheduledAt }) => scheduledAt)).toEqual(times);
    expect(w.mock.requests.map((request) => /for (\S+ \S+ \w+)/.exec(briefingIn(request))?.[1])).toEqual([
      "2025-03-08T07:00:00-05:00 America/New_York, Saturday",
      "2025-03-09T07:00:00-04:00 America/New_York, Sunday",
      "2025-03-10T07:00:00-04:00 America/New_York, Monday",
    ]);
    const earlier = times.map((scheduledAt) => ({ scheduledAt, summary: "Done." }));
    const runs = times.map((scheduledAt, index) => ({
      name: "morning",
      timeZone: "America/New_York",
      scheduledAt,
      earlier: earlier.slice(0, index),
    }));
    expect(seen).toEqual([runs, runs, runs]);
    expect(new Set(delivered.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(3);
  });

  test("remembers a bounded number of answers, through failed and terminated runs", async ({
    world,
    defer,
    expect,
  }) => {
    const w = await world({
      model: ["One.", "Two.", "é".repeat(40_000), DENIED, DENIED, { fault: "hang" }, "Four.", "Five."],
    });
    const { run, delivered } = await morningOn(w, defer, { schedule: { memory: 2 } });
    const told = () => memoryIn(w.mock.requests.at(-1)).map(({ answer, failed }) => answer ?? failed);
    const long = `${"é".repeat(1023)}…`;
    await run();
    await run();
    expect((await (await run()).answer()).text).toHaveLength(40_000);
    expect(delivered[2]!.answer!.text).toHaveLength(40_000);

    const failed = await run();
    expect(told()).toEqual(["Two.", long]);
    expect(failed).toMatchObject({ status: "FAILED", failure: { type: "model_failed" } });
    expect((await turnError(failed.answer())).reason).toBe("model_failed");
    expect(delivered[3]).toMatchObject({ error: { reason: "model_failed", message: failed.failure.message } });
    expect((await w.client.schedules.get("morning"))?.last).toMatchObject({
      status: "failed",
      error: { reason: "model_failed" },
    });

    await run();
    const stuck = await w.client.schedules.trigger("morning");
    await expect.poll(() => w.mock.requests.length).toBe(6);
    await w.temporal.workflow.getHandle(stuck.workflowId).terminate();
    await run();
    expect(told()).toEqual(["Two.", long, "model_failed"]);
    await run();
    expect(told()).toEqual([long, "Four."]);
  });

  test("remembers the answer of a failed run that was retried, however much later", async ({
    world,
    defer,
    expect,
  }) => {
    const w = await world({ model: [DENIED, DENIED, "Two.", "Three.", "One.", "Four."] });
    const { run } = await morningOn(w, defer);
    const told = () => memoryIn(w.mock.requests.at(-1)).map(({ answer, failed }) => answer ?? failed);
    const failed = [await run(), await run()];
    for (const expected of [["Two."], ["One.", "Two.", "Three."]]) {
      const { workflowId } = failed.pop()!;
      await w.client.conversationOf(workflowId).turn("run").retry();
      await endOf(w, workflowId);
      await run();
      expect(told()).toEqual(expected);
    }
  });

  test("is told nothing of another actor's runs, or of later times", async ({ world, defer, expect }) => {
    const w = await world();
    const { run, configWith, delivered } = await morningOn(w, defer);
    await run();
    await w.client.schedules.backfill("morning", { from: "2016-02-29T00:00Z", to: "2016-03-01T00:00Z" });
    await expect.poll(async () => (await w.client.schedules.get("morning"))?.last?.scheduledAt).toMatch(/^2016/);
    await run();
    await w.client.schedules.sync(configWith({ actor: { id: "other" } }));
    await run();
    expect(w.mock.requests.map((request) => memoryIn(request).length)).toEqual([0, 0, 2, 0]);
    expect(delivered.at(-1)?.actor).toEqual({ id: "other" });
  });

  test("goes on without its memory when a guardrail blocks that", async ({ world, defer, expect }) => {
    const w = await world({ model: ["On turnips."] });
    const model = w.model(undefined, { guardrail: { id: "gr1", version: "1" } });
    const { run } = await morningOn(w, defer, { agent: { model } });
    await run();
    w.mock.guardrail.block = ["turnips"];
    w.mock.play(() => "On leeks.");
    expect((await run()).status).toBe("COMPLETED");
    const last = w.mock.requests.findLast(({ operation }) => operation === "ConverseStream");
    expect([briefingIn(last), memoryIn(last)]).toEqual([expect.stringContaining('"morning"'), []]);
  });

  test("with an unanswered approval stops at its deadline, and later runs go on", async ({ world, defer, expect }) => {
    const w = await world({ model: publishes });
    const schedule = { cron: "* * * * * *", deadline: "4s" } as const;
    const asking = new Set<string>();
    const onRequest: Agent["onRequest"] = (_, { workflowId }) => asking.add(workflowId);
    const { delivered } = await morningOn(w, defer, { agent: { tools: { publish }, onRequest }, schedule });
    await expect.poll(() => delivered.some(({ workflowId }) => asking.has(workflowId))).toBe(true);
    const stopped = delivered.find(({ workflowId }) => asking.has(workflowId))!;
    await expect.poll(() => delivered.length).toBeGreaterThan(delivered.indexOf(stopped) + 1);
    await w.client.schedules.pause("morning");

    expect(stopped.error).toEqual({ reason: "deadline", message: expect.stringContaining("deadline of 4s") });
    expect(await endOf(w, stopped.workflowId)).toMatchObject({ status: "FAILED", failure: { type: "deadline" } });
    const events = await w.client.conversationOf(stopped.workflowId).transcript();
    expect(ofType(events, "request_answered")).toMatchObject([{ verdict: "cancelled" }]);
    expect(events.at(-1)).toMatchObject({ type: "turn_ended", error: { reason: "deadline" } });
    expect((await w.client.schedules.get("morning"))?.skipped.overlap).toBeGreaterThan(0);
  });

  test("stops a sub-agent at its deadline", async ({ world, defer, expect }) => {
    const w = await world({
      model: ({ tools }) => ({ calls: [{ tool: tools[0]!, input: tools[0] === "clerk" ? { task: "Go." } : {} }] }),
    });
    const clerk = agentTool({ model: w.model(), tools: { publish } }, { description: "Publishes." });
    await morningOn(w, defer, { agent: { tools: { clerk } }, schedule: { deadline: "15s" } });
    const run = await w.client.schedules.trigger("morning");
    await next(run, "request_opened");
    const [child] = await w.client.conversationOf(run.workflowId).children();

    expect((await turnError(run.answer())).reason).toBe("deadline");
    expect((await endOf(w, child!.workflowId)).status).toBe("CANCELLED");
  });

  test("keeps its deadline through a rollover", async ({ world, defer, expect }) => {
    const w = await world({ model: () => ({ fault: "hang" }) });
    removeSchedulesAfter(w, defer);
    await w.client.schedules.set("morning", { ...MORNING, deadline: "5s" });
    const run = await w.client.schedules.trigger("morning");
    // A history that is long before any worker sees it rolls over ahead of the first step.
    for (let event = 0; event < 40; event++) await w.client.conversationOf(run.workflowId).turn("none").cancel();
    await w.addWorker({ config: { rolloverEvents: 40 } });

    expect((await endOf(w, run.workflowId)).failure).toMatchObject({ type: "deadline" });
    const histories = await w.histories(run);
    const timers = histories.map(({ events }) => events!.find((event) => event.timerStartedEventAttributes));
    const seconds = timers.map((event) => Number(event?.timerStartedEventAttributes?.startToFireTimeout?.seconds));
    expect(seconds.map((length) => Math.sign(length - 5))).toEqual([0, -1]);
    expect(taskFailures(histories)).toEqual([]);
  });

  test('that is replaced under overlap "replace" is cancelled, and says so', async ({ world, defer, expect }) => {
    const w = await world({ model: publishes });
    const schedule = { cron: "*/2 * * * * *", overlap: "replace" } as const;
    const { delivered } = await morningOn(w, defer, { agent: { tools: { publish } }, schedule });
    await expect.poll(() => delivered.length).toBeGreaterThan(1);
    await w.client.schedules.pause("morning");
    expect(delivered[0]).toMatchObject({ error: { reason: "cancelled" } });
    expect((await endOf(w, delivered[0]!.workflowId)).status).toBe("CANCELLED");
  });
});

describe.concurrent("onResult", () => {
  test("is retried under one key, and fails the run if it never works", async ({ world, defer, expect }) => {
    const w = await world({ model: ["One.", "Two.", "Three."] });
    const keys: string[] = [];
    const { run } = await morningOn(w, defer, {
      schedule: {
        resultRetry: { attempts: 3, delay: "10ms" },
        onResult({ answer }, { idempotencyKey, attempt }) {
          keys.push(idempotencyKey);
          if (answer?.text === "Two." || attempt === 1) throw new Error("The mail server is down.");
        },
      },
    });
    expect((await run()).status).toBe("COMPLETED");
    const failure = { type: "undelivered", message: "onResult failed: The mail server is down." };
    expect(await run()).toMatchObject({ status: "FAILED", failure });
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 2, 2, 2]);
    await run();
    expect(memoryIn(w.mock.requests[2])).toMatchObject([{ answer: "One." }, { answer: "Two.", failed: "undelivered" }]);
  });

  test("gets an undelivered answer again from a retry, under the same key", async ({ world, defer, expect }) => {
    const w = await world({ model: ["One.", "Two.", "Three."] });
    const tries: { text?: string; idempotencyKey: string }[] = [];
    let isDown = true;
    const { run } = await morningOn(w, defer, {
      schedule: {
        resultRetry: { attempts: 1 },
        onResult({ answer }, { idempotencyKey }) {
          tries.push({ text: answer?.text, idempotencyKey });
          if (isDown && answer?.text === "One.") throw new Error("The mail server is down.");
        },
      },
    });
    const { workflowId } = await run();
    const turn = w.client.conversationOf(workflowId).turn("run");
    await turn.retry();
    expect(await endOf(w, workflowId)).toMatchObject({ status: "FAILED", failure: { type: "undelivered" } });
    await run();

    isDown = false;
    expect(await projectOf(w).run(["retry", workflowId])).toEqual({
      code: 0,
      stdout: "One.\n",
      stderr: expect.stringContaining("a worker tries that again now"),
    });
    expect((await endOf(w, workflowId)).status).toBe("COMPLETED");
    await turn.retry();
    await run();
    expect(tries.map(({ text }) => text)).toEqual(["One.", "One.", "Two.", "One.", "Three."]);
    expect(new Set(tries.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(3);
    const failures = w.mock.requests.map((request) => memoryIn(request).map(({ failed }) => failed));
    expect(failures).toEqual([[], ["undelivered"], [undefined, undefined]]);
  });

  test("does not close its run on an undo that a late outcome has begun", async ({ world, defer, expect }) => {
    const w = await world({ model: [{ calls: [{ tool: "publish" }] }, DENIED] });
    const { workflowId, undone } = await settleWhileDelivering(w, defer);
    expect((await endOf(w, workflowId)).status).toBe("FAILED");
    expect(undone).toEqual([2]);
  });

  test("is never passed over by a worker whose config lacks it", async ({ world, defer, expect }) => {
    const w = await world();
    const { run, worker } = await morningOn(w, defer);
    await worker.shutdown();
    await w.addWorker({ config: { deployGrace: "200ms" } });
    expect((await run()).failure).toMatchObject({
      type: "undelivered",
      message: expect.stringContaining("No worker's config"),
    });
  });

  test("of the agent serves each user's schedule, with a memory of its own", async ({ world, defer, expect }) => {
    const w = await world({ model: ({ text }) => `Re: ${text}` });
    const delivered: string[] = [];
    const users = ["ann@example.com", "bo/b"];
    removeSchedulesAfter(w, defer, users);
    await w.addWorker({
      agent: {
        onResult: ({ schedule, answer }, { actor }) => delivered.push(`${schedule} ${actor.id} ${answer?.text}`),
      },
      config: { agents: { quiet: { model: w.model() } } },
    });
    for (const id of users) await w.client.schedules.set(id, { ...MORNING, actor: { id }, message: id });
    for (const id of [...users, users[0]]) await runToEnd(w, id);
    expect(delivered).toEqual([...users, users[0]].map((id) => `${id} ${id} Re: ${id}`));
    expect(memoryIn(w.mock.requests[2])).toMatchObject([{ answer: "Re: ann@example.com" }]);

    await w.client.schedules.set("bo/b", { ...MORNING, agent: "quiet" });
    expect((await runToEnd(w, "bo/b")).status).toBe("COMPLETED");
    await w.client.schedules.set("bo/b", { ...MORNING, agent: "missing" });
    expect((await runToEnd(w, "bo/b")).failure).toMatchObject({ type: "unknown_agent" });
    expect(delivered).toHaveLength(3);
  });
});
