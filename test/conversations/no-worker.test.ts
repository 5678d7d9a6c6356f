// Sends and cancels that Temporal has and no worker has seen, as in a deploy or a backlog.
import { randomUUID } from "node:crypto";
import type { Conversation } from "outlast/client";
import type { MockRequest } from "outlast/testing";
import { describe } from "vitest";
import { collect, gate, ofType, turnError } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { taskFailures, textOf } from "../support/history.ts";

const model = ({ text }: MockRequest) => `Re: ${text}`;
const heard = ({ mock }: World) => mock.requests.map(({ text }) => text);
const [ANN, BOB] = [{ actor: { id: "ann" } }, { actor: { id: "bob" } }];

/** A client that waits 0.8 s for a worker's verdict, where the world's waits 6 s. */
async function hasty({ addClient, chat }: World, options = {}): Promise<Conversation> {
  return (await addClient({ timeout: "6s" })).conversationOf(chat.workflowId, options);
}

describe.concurrent("with no worker", () => {
  test("sends resolve, a warning names the task queue, and all is answered in order", async ({
    world,
    defer,
    expect,
  }) => {
    const opened = await world({ model });
    const warnings: string[] = [];
    const onWarning = ({ message }: Error) => message.includes(opened.settings.taskQueue) && warnings.push(message);
    process.on("warning", onWarning);
    defer(() => process.off("warning", onWarning));
    const client = await opened.addClient({ timeout: "6s" });
    const chat = client.conversationOf(opened.chat.workflowId);
    const run = client.run("agent", "Alone");
    const texts = Array.from({ length: 12 }, (_, n) => `m${n}`);
    const turns = await Promise.all(texts.map((text) => chat.send(text, { messageId: text })));
    const [answers, events] = [Promise.all(turns.map((turn) => turn.answer())), collect(turns[0]!.events())];
    await chat.send("m3", { messageId: "m3" });
    const other = await chat.send("Other text", { messageId: "m3" });
    await other.cancel();
    expect(textOf(await opened.histories())).toContain("m11");
    await expect.poll(() => warnings).toEqual([expect.stringMatching(/^No worker is polling.*outlast worker/)]);

    await opened.addWorker();
    expect((await answers).map(({ text }) => text)).toEqual(texts.map((text) => `Re: ${text}`));
    expect((await run).text).toBe("Re: Alone");
    await expect(other.answer()).rejects.toMatchObject({ code: "conflict", messageId: "m3" });
    expect((await events).at(-1)).toMatchObject({ type: "turn_ended" });
    expect(heard(opened).filter((text) => text !== "Alone")).toEqual(texts);
  });

  test("a wrong actor stores nothing, and neither reads nor cancels the owner's message", async ({ world, expect }) => {
    const opened = await world({ model });
    const [ann, bob] = await Promise.all([hasty(opened, ANN), hasty(opened, BOB)]);
    const hers = await ann.send("Hers", { messageId: "m1" });
    await expect(bob.send("His secret")).rejects.toMatchObject({ code: "wrong_actor" });
    // Another client need not check, and two first messages may race.
    const raced = { id: "m1", text: "His", whenBusy: "queue", ...BOB };
    await opened.temporal.workflow.getHandle(opened.chat.workflowId).signal("send", raced);
    const his = bob.turn("m1");
    await his.cancel();
    await opened.addWorker();

    expect((await hers.answer()).text).toBe("Re: Hers");
    for (const read of [() => his.answer(), () => collect(his.events())]) {
      await expect(read()).rejects.toMatchObject({ code: "wrong_actor", messageId: "m1" });
    }
    expect((await opened.chat.turn("m1").answer()).text).toBe("Re: Hers");
    expect(textOf(await opened.histories())).not.toContain("His secret");
  });

  test("a closed conversation refuses a new message, and still answers one that it had", async ({ start, expect }) => {
    const opened = await start({ model });
    const chat = opened.client.conversationOf(opened.chat.workflowId, ANN);
    await chat.ask("Hers", { messageId: "m1" });
    await chat.end();
    await opened.worker.shutdown();
    const [ann, bob] = await Promise.all([hasty(opened, ANN), hasty(opened, BOB)]);
    await expect(ann.send("New")).rejects.toMatchObject({ code: "ended" });
    const [again, late, his] = await Promise.all([
      ann.send("Hers", { messageId: "m1" }),
      ann.send("New", { messageId: "m2" }),
      bob.send("His", { messageId: "m1" }),
    ]);
    await opened.addWorker();

    expect((await again.answer()).text).toBe("Re: Hers");
    await expect(late.answer()).rejects.toMatchObject({ code: "ended" });
    await expect(his.answer()).rejects.toMatchObject({ code: "wrong_actor" });
  });

  test("a message outlasts the idle timeout and a rollover, and one after the end is refused", async ({
    start,
    expect,
  }) => {
    const setup = { agent: { idleTimeout: "3s" }, config: { rolloverEvents: 40, idleRollover: "1h" } } as const;
    const opened = await start({ model, ...setup });
    await opened.chat.ask("First");
    await opened.worker.shutdown();
    const chat = await hasty(opened);
    const fired = async () => (await opened.histories())[0]!.events!.some((event) => event.timerFiredEventAttributes);
    await expect.poll(fired).toBe(true);
    const turns = await Promise.all(["a", "b", "c", "d"].map((text) => chat.send(text)));
    await opened.temporal.workflow.getHandle(chat.workflowId).signal("end");
    const late = await chat.send("Late");
    await opened.addWorker(setup);

    await turns[3]!.answer();
    await expect(late.answer()).rejects.toMatchObject({ code: "ended" });
    expect(heard(opened)).toEqual(["First", "a", "b", "c", "d"]);
    expect((await opened.histories()).length).toBeGreaterThan(1);
  });

  test("a flood fills the inbox, stops short of Temporal's limits, and leaves a working run", async ({
    world,
    expect,
  }) => {
    const opened = await world({ model: () => "Done." });
    const chat = await hasty(opened);
    const turns = [];
    const stopped = await (async () => {
      // Withdrawn messages pile up in the journal, and the others in the inbox.
      for (let n = 0; n < 20; n++) await (await chat.send("x".repeat(250_000))).cancel();
      for (;;) turns.push(await chat.send("x".repeat(250_000)));
    })().catch((error) => error);
    expect(stopped).toMatchObject({ code: "unconfirmed", message: expect.stringContaining("No worker is polling") });
    expect(turns.length).toBeLessThan(40);
    await opened.addWorker({ modelOptions: { contextWindow: 1_000_000 } });

    await turns[0]!.answer();
    await expect(turns.at(-1)!.answer()).rejects.toMatchObject({ code: "inbox_full" });
    expect((await opened.chat.ask("Again", { messageId: turns.at(-1)!.messageId })).text).toBe("Done.");
    expect(taskFailures(await opened.histories())).toEqual([]);
  });

  test("updates and signals keep their order through a reset to the start", async ({ start, expect }) => {
    const opened = await start({ model });
    const { chat, temporal, histories } = opened;
    await chat.ask("One");
    await opened.worker.shutdown();
    const second = await (await hasty(opened)).send("Two");
    // Our client would not send this. Another client may.
    await temporal.workflow.getHandle(chat.workflowId).signal("send", { id: "his", text: "His", ...BOB });
    await opened.addWorker();
    await second.answer();
    await chat.ask("Three");
    const firstTask = (await histories())[0]!.events!.find((event) => event.workflowTaskCompletedEventAttributes)!;
    await temporal.workflowService.resetWorkflowExecution({
      namespace: "default",
      workflowExecution: { workflowId: chat.workflowId },
      workflowTaskFinishEventId: firstTask.eventId,
      requestId: randomUUID(),
    });

    await chat.ask("Four");
    expect(ofType(await chat.transcript(), "turn_started").map(({ text }) => text)).toEqual([
      "One",
      "Two",
      "Three",
      "Four",
    ]);
  });

  test("a conversation that is terminated before it ever ran leaves nobody waiting", async ({ world, expect }) => {
    const opened = await world();
    const turn = await (await hasty(opened)).send("Hi");
    await opened.temporal.workflow.getHandle(opened.chat.workflowId).terminate();
    expect((await turnError(turn.answer())).reason).toBe("terminated");
  });

  test("a cancel takes back a message that is sent, or comes later, even ahead of the first", async ({
    world,
    expect,
  }) => {
    const opened = await world({ model });
    const chat = await hasty(opened, ANN);
    await chat.turn("first").cancel();
    const first = await chat.send("Secret", { messageId: "first" });
    const [kept, second] = [await chat.send("Kept"), await chat.send("Secret")];
    await Promise.all([second.cancel(), opened.chat.turn("later").cancel()]);
    await opened.addWorker({ config: { rolloverEvents: 40 } });
    await kept.answer();
    await expect.poll(async () => (await opened.histories()).length).toBeGreaterThan(1);
    const later = await chat.send("Secret", { messageId: "later" });

    for (const turn of [first, second, later]) expect((await turnError(turn.answer())).reason).toBe("cancelled");
    await chat.ask("Last");
    expect(heard(opened)).toEqual(["Kept", "Last"]);
    expect(JSON.stringify(opened.mock.requests.map(({ body }) => body))).not.toContain("Secret");
  });
});

describe.concurrent("with a worker", () => {
  test("a cancel that starts a conversation takes neither its owner nor its title", async ({ start, expect }) => {
    const { client } = await start({ model });
    const id = randomUUID();
    await client.conversation("agent", id, BOB).turn("m1").cancel();
    const chat = client.conversation("agent", id, { ...ANN, title: "Trip" });
    expect(await chat.transcript()).toEqual([]);

    expect((await chat.ask("Hers", { messageId: "m1" })).text).toBe("Re: Hers");
    await expect.poll(() => client.list()).toMatchObject([{ title: "Trip" }]);
  });

  test("queued() has each message until the transcript does, and a withdrawn interrupt stops nothing", async ({
    start,
    expect,
  }) => {
    const resolved = gate();
    const instructions = () => resolved.opened.then(() => "Help.");
    const { chat, histories } = await start({ model, agent: { instructions } });
    expect(await chat.queued()).toEqual([]);
    const first = await chat.send("One", { messageId: "m1" });
    const second = await chat.send("Two", { messageId: "m2" });
    await chat.turn("m3").cancel();
    await chat.send("Stop", { messageId: "m3", whenBusy: "interrupt" });
    expect(await chat.queued()).toEqual([
      { messageId: "m1", text: "One", attachments: [], whenBusy: "queue", at: expect.stringMatching(/^\d{4}-.*Z$/) },
      expect.objectContaining({ messageId: "m2", text: "Two" }),
    ]);
    resolved.open();

    expect([(await first.answer()).text, (await second.answer()).text]).toEqual(["Re: One", "Re: Two"]);
    expect(await chat.queued()).toEqual([]);
    expect(ofType(await chat.transcript(), "turn_started")).toHaveLength(3);
    // A send that a worker answers is one update, and no signal.
    const signals = (await histories())[0]!.events!.flatMap(
      (event) => event.workflowExecutionSignaledEventAttributes ?? [],
    );
    expect(signals.map(({ signalName }) => signalName)).toEqual(["cancel"]);
  });
});
