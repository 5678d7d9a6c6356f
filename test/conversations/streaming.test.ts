import { type ConversationEvent, defineTool } from "outlast";
import { type MockRequest, type Script, testAgent } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { collect, gate, next, ofType, shownTexts } from "../support/events.ts";
import { onClaude, QUICK_RETRY, test, type World } from "../support/harness.ts";
import { textOf } from "../support/history.ts";
import { programOrSkip } from "../support/programs.ts";
import { startValkey } from "../support/valkey.ts";

const valkey = await programOrSkip("valkey-server");
const durable = (events: ConversationEvent[]) => events.filter(({ cursor }) => cursor !== undefined);

/** A model that writes each piece only once the follower has shown the one before, so the text is surely live. */
function lockstep() {
  let shown = gate();
  return {
    async *write(...pieces: string[]) {
      for (const piece of pieces) {
        shown = gate();
        yield piece;
        await shown.opened;
      }
    },
    onEvent: (event: ConversationEvent) => event.type === "text_delta" && shown.open(),
  };
}

async function expectLiveTextOnce({ chat, mock, histories }: World) {
  const { write, onEvent } = lockstep();
  mock.play([{ stream: write("Good", " mor"), fault: "cut" }, { stream: write("Good ", "even", "ing 😀") }]);
  const events = await collect((await chat.send("Hi")).events(), onEvent);

  const live = events.flatMap((event) =>
    event.type === "text_delta" ? event.text : event.type === "text_reset" ? "RESET" : [],
  );
  expect(live).toEqual(["Good", " mor", "RESET", "Good ", "even", "ing 😀"]);
  expect(textOf(await histories())).not.toContain("Good mor");
  expect(textOf(await histories()).match(/Good even/g)).toHaveLength(1);
}

describe("live text", () => {
  test("arrives with Temporal alone, is withdrawn on a retry, and adds nothing to history", async ({ start }) => {
    await expectLiveTextOnce(await start({ modelOptions: { retry: { delay: "500ms" } } }));
  });

  test.skipIf(!valkey)("does the same over Redis, and turns finish when Redis dies", async ({ start, defer }) => {
    const redis = await startValkey();
    defer(redis.stop);
    const world = await start({ settings: { redisUrl: redis.url }, modelOptions: { retry: { delay: "500ms" } } });
    await expectLiveTextOnce(world);

    const { write, onEvent } = lockstep();
    world.mock.play([{ stream: write("Before ", "and ", "after.") }, "Still here."]);
    const events = await collect((await world.chat.send("Again")).events(), async (event) => {
      if (event.type === "text_delta") await redis.kill();
      onEvent(event);
    });
    expect(shownTexts(events)).toEqual(["Before and after."]);
    expect((await world.chat.ask("More")).text).toBe("Still here.");
  });

  test("adds up to each reply for a follower that comes late, or missed more than a heartbeat holds", async ({
    start,
  }) => {
    const long = "0123456789".repeat(3000);
    const { chat } = await start({
      model: [{ reasoning: "Let me think.", text: long }],
      modelOptions: { reasoning: "low" },
    });
    const turn = await chat.send("Hi");
    const during = await collect(turn.events());

    for (const events of [during, await collect(turn.events())]) {
      expect(shownTexts(events)).toEqual([long]);
      expect(ofType(events, "reasoning_delta").reduce((all, { text }) => all + text, "")).toBe("Let me think.");
    }
  });

  test("is withdrawn first for a follower that resumes in the middle of a reply", async () => {
    const rest = gate();
    async function* stream() {
      yield "One ";
      await rest.opened;
      yield "two";
    }
    const script: Script = [{ stream: stream() }];
    await testAgent(onClaude(), { script }, async (chat) => {
      const turn = await chat.send("Count");
      const before: ConversationEvent[] = [];
      for await (const event of turn.events()) if (before.push(event) && event.type === "text_delta") break;
      rest.open();

      const after = await collect(turn.events({ after: before[0]!.cursor }));
      expect(shownTexts([...before, ...after])).toEqual(["One two"]);
    });
  });
});

describe("events", () => {
  const echo = defineTool({
    description: "Echo.",
    input: z.object({ n: z.number() }),
    effect: "read",
    run: ({ n }) => n,
  });
  const callsFor =
    (steps: number) =>
    ({ step }: MockRequest) =>
      step < steps
        ? { text: `Step ${step}.`, calls: [0, 1].map((n) => ({ tool: "echo", input: { n: step * 2 + n } })) }
        : "Done.";

  test("show a call's progress and retries while it runs", async () => {
    const [retried, progressed] = [gate(), gate()];
    const slow = defineTool({
      ...echo,
      retry: QUICK_RETRY,
      async run(_, { attempt, progress }) {
        if (attempt === 1) throw new Error("Busy");
        await retried.opened;
        progress("Half way");
        await progressed.opened;
      },
    });
    const script: Script = [{ calls: [{ tool: "slow", input: { n: 1 } }] }, "Done."];
    await testAgent(onClaude({ tools: { slow } }), { script }, async (chat) => {
      const events = await collect((await chat.send("Go")).events(), ({ type }) => {
        if (type === "call_retrying") retried.open();
        if (type === "call_progress") progressed.open();
      });

      expect(events.filter(({ type }) => type.startsWith("call_"))).toMatchObject([
        { type: "call_started", tool: "slow", input: { n: 1 } },
        { type: "call_retrying", attempt: 1, error: "Busy" },
        { type: "call_progress", text: "Half way" },
        { type: "call_finished", status: "ok", failures: [{ attempt: 1, error: "Busy" }] },
      ]);
    });
  });

  test("have no gap and no double for a reader that reconnects after each, across rollovers", async ({ start }) => {
    const { chat, addClient, histories } = await start({
      agent: { tools: { echo } },
      config: { rolloverEvents: 40 },
      model: callsFor(5),
    });
    const other = (await addClient()).conversationOf(chat.workflowId);
    const turn = await chat.send("Go");
    const seen: ConversationEvent[] = [];
    while (seen.at(-1)?.type !== "turn_ended") {
      const source = seen.length % 2 ? other.turn(turn.messageId) : chat;
      for await (const event of source.events({ after: seen.at(-1)?.cursor }))
        if (event.cursor && seen.push(event)) break;
    }

    expect(seen).toEqual(await chat.transcript());
    expect(seen).toHaveLength(28);
    expect((await histories()).length).toBeGreaterThan(2);
    expect(await collect(turn.events({ after: seen.at(-1)!.cursor }))).toEqual([]);
  });

  test("reach twenty followers alike, from before the first message to the conversation's end", async ({ start }) => {
    const { chat } = await start({ agent: { tools: { echo } }, model: callsFor(2) });
    const followers = Array.from({ length: 20 }, () => collect(chat.events()));
    const [first, second] = [await chat.send("One"), await chat.send("Two")];
    const ofSecond = await collect(second.events());
    await chat.end();

    const transcript = await chat.transcript();
    for (const events of await Promise.all(followers)) {
      expect(durable(events)).toEqual(transcript);
      expect(shownTexts(events)).toEqual(ofType(transcript, "model_replied").map(({ text }) => text));
    }
    expect(durable(ofSecond)).toEqual(transcript.filter(({ turn }) => turn !== first.messageId));
  });

  test("stop on a signal or when the client closes, and the turn goes on", async ({ start }) => {
    const held = gate();
    const { chat, addClient } = await start({ model: () => held.opened.then(() => "Done.") });
    const turn = await chat.send("Hi");
    const controller = new AbortController();
    const stopped = collect(turn.events({ signal: controller.signal }), () => controller.abort(new Error("Left")));
    await expect(stopped).rejects.toThrow("Left");

    const other = await addClient();
    const theirs = other.conversationOf(chat.workflowId).turn(turn.messageId);
    const waits = Promise.allSettled([theirs.answer(), collect(theirs.events())]);
    await next(theirs, "turn_started");
    await other.close();
    expect((await waits).map((each) => each.status === "rejected" && each.reason.message)).toEqual(
      Array(2).fill(expect.stringContaining("closed")),
    );
    held.open();
    expect((await turn.answer()).text).toBe("Done.");
  });
});
