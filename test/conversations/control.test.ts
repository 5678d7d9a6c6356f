import { defineTool } from "outlast";
import { type MockRequest, type Script, testAgent } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { collect, gate, next, ofType, shownTexts, turnError, untilAbort } from "../support/events.ts";
import { onClaude, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";

const noInput = { description: "A tool.", input: z.object({}), effect: "read" } as const;
const call = (...tools: string[]) => ({ calls: tools.map((tool) => ({ tool, input: {} })) });
/** Stalls on a message that starts with "Stall", and else repeats it. */
const stallOrEcho = ({ text }: MockRequest) =>
  text.startsWith("Stall") ? { text: "Hm", fault: "stall" as const } : `Re: ${text}`;

describe("a message to a busy conversation", () => {
  test("steers the running turn at its next step, and shares its answer", async () => {
    const held = gate();
    const script: Script = [call("look"), "Osaka it is.", "Later."];
    await testAgent(
      onClaude({ tools: { look: defineTool({ ...noInput, run: () => held.opened }) } }),
      { script },
      async (chat) => {
        const first = await chat.send("Plan Tokyo");
        await next(first, "call_started");
        const queued = await chat.send("And then?");
        const steer = await chat.send("No, Osaka", { whenBusy: "steer" });
        const followed = collect(steer.events());
        held.open();

        expect(await steer.answer()).toEqual(await first.answer());
        expect(chat.sent[1]).toMatchObject({ text: "No, Osaka", results: [{}] });
        expect((await queued.answer()).text).toBe("Later.");
        for (const events of [await followed, await collect(steer.events())]) {
          expect(events.map(({ type }) => type)).toEqual(["turn_steered", "text_delta", "model_replied", "turn_ended"]);
        }
      },
    );
  });

  test("gets its own turn if it came too late to steer", async ({ start }) => {
    const held = gate();
    const { chat, mock } = await start({ model: ({ text }) => held.opened.then(() => `Re: ${text}`) });
    const first = await chat.send("One");
    await expect.poll(() => mock.requests).toHaveLength(1);
    const late = await chat.send("Two", { whenBusy: "steer" });
    held.open();
    expect([(await first.answer()).text, (await late.answer()).text]).toEqual(["Re: One", "Re: Two"]);
  });

  test("interrupts the running turn, and goes ahead of the queue", async ({ start }) => {
    const { chat, mock } = await start({ model: stallOrEcho });
    const first = await chat.send("Stall");
    await next(first, "text_delta");
    const queued = await chat.send("Queued");
    await chat.ask("Urgent", { whenBusy: "interrupt" });
    await queued.answer();

    expect((await turnError(first.answer())).reason).toBe("cancelled");
    expect(mock.requests.map(({ text }) => text)).toEqual(["Stall", "Urgent", "Queued"]);
  });

  test("is refused once the inbox is full, and taken again later", async ({ start }) => {
    const { chat } = await start({ model: stallOrEcho });
    const first = await chat.send("Stall");
    const big = await chat.send("x".repeat(250_000));
    const error = await chat.send("y".repeat(250_000), { messageId: "m3" }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "inbox_full", messageId: "m3", message: expect.stringContaining("384 KB") });

    await big.cancel();
    await first.cancel();
    expect((await chat.ask("Short", { messageId: "m3" })).text).toBe("Re: Short");
  });
});

describe("a cancel", () => {
  test("aborts the model's stream and keeps its text", async ({ start }) => {
    const { chat, mock } = await start({ model: stallOrEcho });
    const turn = await chat.send("Stall");
    const events = await collect(turn.events(), ({ type }) => type === "text_delta" && chat.cancel());

    expect(events.at(-1)).toMatchObject({ type: "turn_ended", error: { reason: "cancelled" } });
    expect(shownTexts(events)).toEqual(["Hm"]);
    await expect.poll(() => mock.requests[0]!.signal.aborted).toBe(true);
    expect((await chat.ask("Hello")).text).toBe("Re: Hello");
  });

  test("aborts running tools, and closes every call with what is true of it", async () => {
    const [started, aborted] = [new Set<string>(), new Set<string>()];
    const waiting = (name: string, effect: "read" | "idempotent" | "once", then?: () => unknown) => ({
      [name]: defineTool({
        ...noInput,
        effect,
        run: (_, { signal }) =>
          started.add(name) &&
          untilAbort(signal)
            .finally(() => aborted.add(name))
            .catch(then),
      }),
    });
    const tools = {
      ...waiting("read", "read"),
      ...waiting("idempotent", "idempotent"),
      ...waiting("once", "once"),
      ...waiting("finishes", "once", () => "paid"),
      ...waiting("never_started", "once"),
    };
    const script: Script = [call(...Object.keys(tools)), "Hello."];
    await testAgent(onClaude({ tools, limits: { parallelCalls: 4 } }), { script }, async (chat) => {
      const turn = await chat.send("Go");
      await expect.poll(() => started.size).toBe(4);
      await turn.cancel();
      const { reason, partial } = await turnError(turn.answer());

      expect(reason).toBe("cancelled");
      expect(partial.calls.map(({ status }) => status)).toEqual([
        "cancelled",
        "cancelled",
        "unknown",
        "ok",
        "cancelled",
      ]);
      await expect.poll(() => aborted).toEqual(new Set(["read", "idempotent", "once", "finishes"]));
      expect((await chat.ask("Hi")).text).toBe("Hello.");
      expect(chat.sent[1]!.results.map(({ content }: any) => content.message ?? content)).toEqual([
        expect.stringContaining("changed nothing"),
        expect.stringContaining("may have taken effect"),
        expect.stringContaining("unknown"),
        "paid",
        expect.stringContaining("changed nothing"),
      ]);
      expect(started.has("never_started")).toBe(false);
    });
  });

  test("withdraws a queued message, and cannot hit a later turn", async ({ start }) => {
    const held = gate();
    const { chat, mock } = await start({
      model: ({ text }) => (text === "Two" ? held.opened.then(() => "Whole.") : "Done."),
    });
    const first = await chat.send("One");
    await first.answer();
    const [second, third] = [await chat.send("Two"), await chat.send("Secret three")];
    await Promise.all([first.cancel(), third.cancel()]);
    expect((await turnError(third.answer())).reason).toBe("cancelled");
    held.open();

    expect((await second.answer()).text).toBe("Whole.");
    await chat.ask("Four");
    expect(JSON.stringify(mock.requests.map(({ body }) => body))).not.toContain("Secret");
  });

  test("of the workflow, as from the Temporal UI, ends every turn and the conversation", async ({ start }) => {
    const pay = defineTool({
      ...noInput,
      effect: "once",
      run(_, { signal }) {
        running.open();
        return untilAbort(signal);
      },
    });
    const running = gate();
    const { chat, temporal, histories } = await start({ agent: { tools: { pay } }, model: [call("pay")] });
    const turns = [await chat.send("Pay"), await chat.send("Queued")];
    const events = collect(chat.events());
    await running.opened;
    const handle = temporal.workflow.getHandle(chat.workflowId);
    await handle.cancel();

    for (const turn of turns) expect((await turnError(turn.answer())).reason).toBe("cancelled");
    expect(ofType(await events, "call_finished")).toMatchObject([{ status: "unknown" }]);
    expect((await handle.describe()).status.name).toBe("CANCELLED");
    expect(taskFailures(await histories())).toEqual([]);
    await expect(chat.send("Hello?")).rejects.toMatchObject({ code: "ended" });
  });
});

describe("a conversation", () => {
  test("finishes what it accepted before it ends, and then refuses messages", async ({ start }) => {
    const held = gate();
    const { chat, temporal, histories } = await start({ model: ({ text }) => held.opened.then(() => `Re: ${text}`) });
    const turns = [await chat.send("One"), await chat.send("Two")];
    const ending = chat.end();
    await expect
      .poll(async () => (await histories())[0]!.events!.some((event) => event.workflowExecutionSignaledEventAttributes))
      .toBe(true);
    await expect(chat.send("Three")).rejects.toMatchObject({ code: "ended" });
    held.open();
    await ending;

    expect(await Promise.all(turns.map(async (turn) => (await turn.answer()).text))).toEqual(["Re: One", "Re: Two"]);
    expect(await temporal.workflow.getHandle(chat.workflowId).result()).toMatchObject({ ended: "ended" });
    await expect(chat.send("Four")).rejects.toMatchObject({
      code: "ended",
      message: expect.stringContaining("new conversation id"),
    });
    await Promise.all([chat.end(), chat.cancel(), turns[0]!.cancel()]);
  });

  test("completes when left idle", async ({ start }) => {
    const { chat, temporal } = await start({ agent: { idleTimeout: "300ms" } });
    await chat.ask("Hi");
    expect(await temporal.workflow.getHandle(chat.workflowId).result()).toMatchObject({
      ended: "idle",
      last: { answer: { text: "Done." } },
    });
    await expect(chat.send("Hi")).rejects.toMatchObject({ code: "ended" });
  });

  test("stays open with no timer by default", async ({ start }) => {
    const { chat, histories } = await start();
    await chat.ask("Hi");
    const events = (await histories())[0]!.events!;
    expect(events.filter((event) => event.timerStartedEventAttributes)).toEqual([]);
  });

  test("stays open past a recorded idleTimeout that its agent no longer sets", async ({ start }) => {
    const { chat, temporal, settings, histories, newChat } = await start({ config: { rolloverEvents: 40 } });
    await chat.ask("Hi");
    const { state, journal } = await temporal.workflow.getHandle(chat.workflowId).query<any>("handover");
    const { entries: context } = await chat.export();
    const month = 30 * 86_400_000;
    // As 0.1.0 left it: with its default in the recorded agent, and idle for longer than that.
    Object.assign((context[0] as any).spec, { idleMs: month });
    const carried = { state: { ...state, idleSince: Date.now() - month }, journal: { ...journal, context } };
    const old = newChat();
    const { taskQueue } = settings;
    const args = [{ version: 1, agent: "agent" }, carried];
    await temporal.workflow.start("outlastConversation", { workflowId: old.workflowId, taskQueue, args });

    const events = async () => (await histories(old)).flatMap(({ events }) => events!);
    await expect
      .poll(async () => (await events()).some((each) => each.activityTaskCompletedEventAttributes))
      .toBe(true);
    expect((await old.ask("Still there?")).text).toBe("Done.");
  });

  test("that is terminated leaves nobody waiting", async ({ start }) => {
    const { chat, temporal } = await start({ model: stallOrEcho });
    const turn = await chat.send("Stall");
    const [error, events] = [turnError(turn.answer()), collect(turn.events())];
    await next(turn, "text_delta");
    await temporal.workflow.getHandle(chat.workflowId).terminate();

    expect((await error).reason).toBe("terminated");
    expect((await events)[0]).toMatchObject({ type: "turn_started" });
  });
});
