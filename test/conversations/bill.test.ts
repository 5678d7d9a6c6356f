import { setTimeout as delay } from "node:timers/promises";
import { defineTool } from "outlast";
import type { Conversation } from "outlast/client";
import type { MockReply, MockRequest } from "outlast/testing";
import { describe, inject } from "vitest";
import { z } from "zod";
import { startActionCounter } from "../support/action-counter.ts";
import { collect, gate, ofType, shownTexts, turnError } from "../support/events.ts";
import { type Defer, test } from "../support/harness.ts";
import { programOrSkip } from "../support/programs.ts";
import { startValkey } from "../support/valkey.ts";
import { spawnWorker } from "../support/worker-process.ts";

const valkey = await programOrSkip("valkey-server");
const TOKEN_MS = 50;
const noInput = { description: "Work.", input: z.object({}), effect: "read" } as const;

/** Twenty words a second, as a model writes them. */
async function* words(count: number, isEnough = () => false): AsyncGenerator<string> {
  for (let n = 0; n < count && !isEnough(); n++) yield await delay(TOKEN_MS, "word ");
}

const work = defineTool({
  ...noInput,
  async run(_, { progress }) {
    let n = 0;
    for await (const _ of words(80)) progress(`Word ${++n}`);
  },
});

/** Calls the tool that the message names, and then writes for four seconds. */
const callThenWrite = ({ step, text }: MockRequest): MockReply =>
  step === 0 ? { calls: [{ tool: text, input: {} }] } : text === "work" ? "Done." : { stream: words(80) };

async function counted(defer: Defer) {
  const counter = await startActionCounter(inject("temporalAddress"));
  defer(counter.close);
  return counter;
}

const follow = async (chat: Conversation, text: string) => collect((await chat.send(text)).events());

describe.concurrent("Temporal Cloud's Actions", () => {
  const tools = { work, look: defineTool({ ...noInput, run: () => "Found." }) };

  test("stay few for a turn, whether it writes or reports progress, followed or not", async ({
    start,
    defer,
    expect,
  }) => {
    const { address, billOf } = await counted(defer);
    const { newChat } = await start({ settings: { address }, agent: { tools }, model: callThenWrite });
    const [asked, followed, working] = [newChat(), newChat(), newChat()];
    const [, text, progress] = await Promise.all([
      asked.ask("look"),
      follow(followed, "look"),
      follow(working, "work"),
    ]);

    expect(billOf(asked).actions).toBeLessThanOrEqual(20);
    expect(billOf(followed).actions).toBeLessThanOrEqual(60);
    expect(ofType(text, "text_delta").length).toBeGreaterThan(3);
    expect(billOf(working).kinds.heartbeats).toBeLessThanOrEqual(12);
    expect(ofType(progress, "call_progress").length).toBeGreaterThan(1);
  });

  test.skipIf(!valkey)("are not spent on a follower over Redis", async ({ start, defer, expect }) => {
    const [{ address, billOf }, redis] = await Promise.all([counted(defer), startValkey()]);
    defer(redis.stop);
    const settings = { address, redisUrl: redis.url };
    const { chat } = await start({ settings, agent: { tools }, model: callThenWrite });

    expect(ofType(await follow(chat, "look"), "text_delta").length).toBeGreaterThan(20);
    expect(billOf(chat).kinds.heartbeats).toBeLessThanOrEqual(6);
    expect(billOf(chat).kinds.queries).toBeLessThanOrEqual(8);
  });

  test("are none for a conversation that rests with a large context, which is stored once", async ({
    start,
    defer,
    expect,
  }) => {
    const { address, billOf } = await counted(defer);
    const { chat, histories } = await start({
      settings: { address },
      config: { rolloverEvents: 44 },
      model: ["word ".repeat(10_000), "Done."],
    });
    await chat.ask("Write");
    await chat.ask("Thanks");

    expect(await histories()).toHaveLength(1);
    expect(billOf(chat).kinds.timers).toBeUndefined();
  });

  test("go on a rollover at rest where storage takes the context", async ({ start, folder, expect }) => {
    const { chat, histories } = await start({
      settings: { storage: folder },
      config: { rolloverEvents: 160 },
      modelOptions: { contextWindow: 10_000_000 },
      mock: { record: false },
      model: () => "word ".repeat(45_000),
    });
    for (let n = 0; n < 3; n++) await chat.ask("more ".repeat(45_000));
    await chat.ask("Thanks");

    await expect.poll(async () => (await histories()).length, { interval: 1000 }).toBe(2);
  });
});

describe.concurrent("with rare heartbeats", () => {
  test("a worker that does not run the workflow serves a late follower, and hears a cancel", async ({
    world,
    expect,
  }) => {
    const [holding, released, written] = [gate(), gate(), gate()];
    const hold = defineTool({ ...noInput, run: () => Promise.resolve(holding.open()).then(() => released.opened) });
    const opening = "Longer than a heartbeat holds. ".repeat(200);
    async function* stream() {
      yield opening;
      yield* words(20);
      written.open();
      yield* words(400);
    }
    const { chat, newChat, addWorker } = await world({
      model: ({ text, step }) =>
        text === "Write" ? { stream: stream() } : text === "Hold" && step === 0 ? { calls: [{ tool: "hold" }] } : "Hi.",
    });
    // The first worker keeps the workflow, and has no slot left for its model call.
    await addWorker({ agent: { tools: { hold } } }, { concurrency: { activities: 1 } });
    await chat.ask("Hi");
    await newChat().send("Hold");
    await holding.opened;
    await addWorker({ agent: { tools: { hold } } });
    const turn = await chat.send("Write");
    await written.opened;

    let deltas = 0;
    const events = await collect(turn.events(), ({ type }) => type === "text_delta" && ++deltas === 6 && turn.cancel());
    released.open();
    const { reason, partial } = await turnError(turn.answer());
    expect(reason).toBe("cancelled");
    expect(partial.text.startsWith(opening)).toBe(true);
    expect(shownTexts(events)).toEqual([partial.text]);
  });

  test.skipIf(!valkey)("a cancel after a kill keeps what Redis had carried", async ({ world, defer, expect }) => {
    const redis = await startValkey();
    defer(redis.stop);
    const opened = await world({ settings: { redisUrl: redis.url }, model: [{ stream: words(2000) }] });
    const config = new URL("../histories/no-tools.config.mjs", import.meta.url);
    const writer = await spawnWorker(opened, { config, defer });
    const turn = await opened.chat.send("Write");
    let shown = "";
    for await (const event of turn.events()) {
      if (event.type === "text_delta") shown += event.text;
      if (shown.length >= "word ".repeat(60).length) break;
    }
    // It must be ready by the kill: once Temporal gives the attempt up, its text is rightly withdrawn.
    await opened.addWorker();
    await writer.kill();
    await turn.cancel();

    expect((await turnError(turn.answer())).partial.text).toContain("word ".repeat(25));
  });
});
