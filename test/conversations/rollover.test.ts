import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import { defineTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { archivesOf, deleteArchives } from "../support/archives.ts";
import { collect, gate, ofType, turnError } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { bytesOf, type History, taskFailures } from "../support/history.ts";
import { withSlowPolls } from "../support/slow-polls.ts";

const config = { rolloverEvents: 40 };
const toolThat = (run: (input: { n: number }) => unknown) =>
  defineTool({
    description: "Work.",
    input: z.object({ n: z.number() }),
    effect: "once",
    maxResultBytes: 384 * 1024,
    run,
  });
const stepsOf =
  (steps: number) =>
  ({ step, text }: MockRequest) =>
    step < steps ? { calls: [{ tool: "work", input: { n: step } }] } : `Re: ${text}`;

/** As Temporal's retention would. */
async function deleteEarlierRuns({ temporal, histories }: World, chat: World["chat"], count: number) {
  const runIds = (await histories(chat))
    .slice(0, count)
    .map(({ events }) => events![0]!.workflowExecutionStartedEventAttributes!.originalExecutionRunId!);
  for (const runId of runIds) {
    await temporal.workflowService.deleteWorkflowExecution({
      namespace: "default",
      workflowExecution: { workflowId: chat.workflowId, runId },
    });
  }
  for (const runId of runIds) {
    await expect
      .poll(
        () =>
          temporal.workflow
            .getHandle(chat.workflowId, runId)
            .describe()
            .catch((error) => error.name),
        { timeout: 90_000 },
      )
      .toBe("WorkflowNotFoundError");
  }
}

describe("a rollover", () => {
  test("in the middle of a turn changes nothing that a caller or the model sees", async ({ start }) => {
    const ran: number[] = [];
    const { chat, mock, histories } = await start({
      config,
      agent: { tools: { work: toolThat(({ n }) => ran.push(n)) } },
      model: stepsOf(9),
    });
    const answer = await chat.ask("Go", { messageId: "m1" });

    expect(answer).toMatchObject({ text: "Re: Go", steps: 10 });
    expect(ran).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8]);
    expect(mock.requests.map(({ messages }) => messages.length)).toEqual(mock.requests.map((_, step) => 2 * step + 1));
    expect((await histories()).length).toBeGreaterThan(3);
    expect(await chat.ask("Go", { messageId: "m1" })).toEqual(answer);
    expect(mock.requests).toHaveLength(10);
  });

  test("loses and doubles nothing while sends, resends and cancels race it", async ({ start }) => {
    const { chat, addClient, histories } = await start({
      config,
      agent: { tools: { work: toolThat(() => "ok") } },
      model: stepsOf(1),
    });
    const senders = [chat, (await addClient()).conversationOf(chat.workflowId)];
    const outcomes = await Promise.all(
      senders.map(async (sender, who) => {
        const ends: string[] = [];
        for (let n = 0; n < 8; n++) {
          const turn = await sender.send(`${who}-${n}`, { messageId: `${who}-${n}` });
          await sender.send(`${who}-${n >> 1}`, { messageId: `${who}-${n >> 1}` });
          if (n % 3 === 1) await turn.cancel();
          const end = await turn.answer().then(
            ({ text }) => text,
            ({ reason }) => reason,
          );
          expect(n % 3 === 1 ? ["cancelled", `Re: ${who}-${n}`] : [`Re: ${who}-${n}`]).toContain(end);
          ends.push(turn.messageId);
        }
        return ends;
      }),
    );

    const transcript = await chat.transcript();
    for (const type of ["turn_started", "turn_ended"] as const) {
      expect(
        ofType(transcript, type)
          .map(({ turn }) => turn)
          .sort(),
      ).toEqual(outcomes.flat().sort());
    }
    expect((await histories()).length).toBeGreaterThan(5);
    expect(taskFailures(await histories())).toEqual([]);
  });

  test("comes by size too, and with no storage fits in a payload", { timeout: 300_000 }, async ({ start }) => {
    let steps = 0;
    const { chat, histories } = await start({
      agent: {
        tools: { work: toolThat(({ n }) => `${n} `.padEnd(380_000, "x")) },
        limits: { steps: 30 },
        compaction: "window",
      },
      modelOptions: { contextWindow: 10_000_000 },
      mock: { record: false },
      model: () => (++steps <= 21 ? { calls: [{ tool: "work", input: { n: steps } }] } : "Done."),
    });
    expect((await chat.ask("Go")).calls).toHaveLength(21);

    const runs = await histories();
    expect(runs).toHaveLength(2);
    expect(Math.max(...runs.map((run) => bytesOf(run).length))).toBeLessThan(10_000_000);
  });

  for (const storage of [true, false]) {
    test(`leaves a whole transcript once old runs are gone, ${storage ? "with" : "without"} storage`, async ({
      start,
      folder,
    }) => {
      let steps = 0;
      const world = await start({
        config,
        settings: storage ? { storage: folder } : {},
        agent: { tools: { work: toolThat(({ n }) => `${n} `.padEnd(2000, "x")) }, compaction: "window" },
        modelOptions: { contextWindow: 2000, maxTokens: 500 },
        model: ({ text }) =>
          ++steps <= 6 ? { calls: [{ tool: "work", input: { n: steps } }] } : `${text} `.padEnd(1500, "x"),
      });
      const [chat, other] = [world.chat, world.newChat()];
      const long = await other.send("Go");
      await long.answer();
      for (let n = 0; n < 8; n++) await chat.ask(`Message ${n}`, { messageId: `m${n}` });
      const whole = await chat.transcript();
      if (storage) expect(await whileBroken(folder, () => chat.transcript())).toEqual(whole);
      await Promise.all([deleteEarlierRuns(world, chat, 2), deleteEarlierRuns(world, other, 1)]);
      if (storage)
        await expect(whileBroken(folder, () => chat.transcript())).rejects.toThrow(/OUTLAST_STORAGE.* failed/);

      expect(ofType(whole, "turn_started")).toHaveLength(8);
      expect(await chat.transcript()).toEqual(whole);
      expect(await chat.turn("m0").answer()).toMatchObject({ steps: 1 });
      const types = async () => (await collect(long.events())).map(({ type }) => type);
      expect((await types()).filter((type) => type.startsWith("turn_"))).toEqual(["turn_started", "turn_ended"]);
      if (storage) return expect(await archivesOf(world.temporal, chat)).toEqual([]);

      // 0.1.0 made no archives.
      await Promise.all([chat, other].map((each) => deleteArchives(world.temporal, each)));
      const left = await chat.transcript();
      expect(left.filter(({ type }) => type !== "gap")).toEqual(whole.slice(6));
      expect([left[0]!.type, (await types())[0]]).toEqual(["gap", "gap"]);
      await expect(chat.turn("m0").answer()).rejects.toMatchObject({ code: "not_found" });
    });
  }

  test("keeps in Temporal what storage was down for, in as many archives as it takes", async ({ start, folder }) => {
    const world = await start({
      config: { rolloverEvents: 400 },
      settings: { storage: folder },
      agent: { tools: { work: toolThat(({ n }) => n) }, compaction: "window" },
      modelOptions: { contextWindow: 2000, maxTokens: 500 },
      model: () => "x".repeat(1500),
    });
    const { chat, histories } = world;
    const whole = await whileBroken(folder, async () => {
      // A withdrawn message adds two entries and no step.
      for (let n = 0; n < 50; n++)
        await chat
          .turn(`w${n}`)
          .cancel()
          .then(() => chat.send("No", { messageId: `w${n}` }));
      for (let n = 0; n < 8; n++) await chat.ask(`Message ${n}`);
      await expect.poll(() => archivesOf(world.temporal, chat)).toHaveLength(2);
      return chat.transcript();
    });
    await deleteEarlierRuns(world, chat, (await histories()).length - 1);

    expect(ofType(whole, "turn_ended")).toHaveLength(58);
    expect(await chat.transcript()).toEqual(whole);
  });

  test("while idle leaves a run that replays after a new worker has taken its next message", async ({ start }) => {
    // Tools from a function make a turn begin with an ordinary activity, whose place among the commands matters.
    const setup = { agent: { tools: () => ({}) }, config: { idleRollover: "50ms", rolloverEvents: 60 } } as const;
    const { chat, worker, addWorker, histories } = await start(setup);
    await chat.ask("One");
    const hasBegun = ({ events }: History) => events!.some((event) => event.workflowTaskCompletedEventAttributes);
    await expect.poll(async () => (await histories()).map(hasBegun)).toEqual([true, true]);
    await worker.shutdown();

    const next = await addWorker({ ...setup, config: { idleRollover: "1h" } });
    await chat.ask("Two");
    await next.shutdown();
    await addWorker(setup);

    expect(ofType(await chat.transcript(), "turn_ended")).toHaveLength(2);
    expect(taskFailures(await histories())).toEqual([]);
  });

  test("keeps an archive open only for as long as its conversation is", async ({ start }) => {
    const { chat, temporal, settings, histories } = await start();
    await chat.ask("Hi");
    const archive = (workflowId: string) =>
      temporal.workflow.start("outlastArchive", {
        workflowId: randomUUID(),
        taskQueue: settings.taskQueue,
        args: [{ version: 1, workflowId, checkAfterMs: 1 }],
      });
    const [kept, orphan] = await Promise.all([archive(chat.workflowId), archive("agent/gone")]);
    await orphan.result();
    const timers = async () => (await histories(kept))[0]!.events!.filter((each) => each.timerStartedEventAttributes);
    await expect.poll(timers).toHaveLength(2);
  });

  test("lets the newest archive look for all of them whether their conversation is open", async ({ start }) => {
    const { chat, temporal, settings, histories } = await start();
    await chat.ask("Hi");
    const archive = (workflowId: string, id: string, checkAfterMs: number) =>
      temporal.workflow.start("outlastArchive", {
        workflowId: `${chat.workflowId}/${id}`,
        taskQueue: settings.taskQueue,
        args: [{ version: 1, workflowId, checkAfterMs }],
      });
    const daysOf = async (handle: { workflowId: string }) => {
      const timers = (await histories(handle))[0]!.events!.flatMap((each) => each.timerStartedEventAttributes ?? []);
      return timers.map((timer) => Math.floor(Number(timer.startToFireTimeout!.seconds) / 86_400));
    };
    // The older one starts with the signal, so that it has heard of the newer before its first check.
    const older = await temporal.workflow.signalWithStart("outlastArchive", {
      workflowId: `${chat.workflowId}/open/100`,
      taskQueue: settings.taskQueue,
      args: [{ version: 1, workflowId: chat.workflowId, checkAfterMs: 1 }],
      signal: "next",
    });
    const newer = await archive(chat.workflowId, "open/200", 1);
    await expect
      .poll(() => Promise.all([older, newer].map(daysOf)))
      .toEqual([
        [0, 365],
        [0, 30],
      ]);
    const signals = (await histories(older))[0]!.events!.filter(
      (each) => each.workflowExecutionSignaledEventAttributes,
    );
    expect(signals).toHaveLength(2);

    const earlier = await Promise.all([100, 300, 400].map((last) => archive("agent/gone", `gone/${last}`, 86_400_000)));
    await (await archive("agent/gone", "gone/500", 1)).result();
    const statuses = () => Promise.all(earlier.map(async (each) => (await each.describe()).status.name));
    await expect.poll(statuses).toEqual(["RUNNING", "CANCELLED", "CANCELLED"]);
  });

  test("hides no turn's end from a client that was not watching at that moment", async ({ start, defer }) => {
    const [reply, polls] = [gate(), gate()];
    const { chat, settings, addClient, histories } = await start({
      config,
      model: () => reply.opened.then(() => "Done."),
    });
    const { address, answered } = await withSlowPolls(settings.address, polls.opened, defer);
    const { messageId } = await chat.send("Hi");
    const answer = (await addClient({ address })).conversationOf(chat.workflowId).turn(messageId).answer();
    await expect.poll(() => answered).toContain("QueryWorkflow");
    reply.open();
    await expect.poll(histories).toHaveLength(2);
    polls.open();

    expect((await answer).text).toBe("Done.");
  });

  test("comes early only once the conversation has been idle for a while", async ({ start }) => {
    const { chat, histories } = await start({ config: { ...config, idleRollover: "2s" } });
    await chat.ask("Hi");
    await expect.poll(histories).toHaveLength(2);

    const ended = Date.parse((await chat.transcript()).at(-1)!.at);
    const rolledOver = (await histories())[1]!.events![0]!.eventTime!;
    expect(Number(rolledOver.seconds) * 1000 + rolledOver.nanos! / 1e6).toBeGreaterThanOrEqual(ended + 2000);
  });

  test("keeps a turn's limits", async ({ start }) => {
    const { chat, histories } = await start({
      config,
      agent: { tools: { work: toolThat(({ n }) => n) }, limits: { steps: 6 } },
      model: stepsOf(99),
    });
    expect(await turnError(chat.ask("Go"))).toMatchObject({ reason: "step_limit", partial: { steps: 6 } });
    expect((await histories()).length).toBeGreaterThan(1);
  });
});

/** A file in a folder's place fails every read, as an outage does. */
async function whileBroken<T>(folder: string, work: () => Promise<T>): Promise<T> {
  await rename(folder, `${folder}-away`);
  await writeFile(folder, "");
  return work().finally(() => rm(folder).then(() => rename(`${folder}-away`, folder)));
}
