import type { MockReply } from "outlast/testing";
import { expect } from "vitest";
import { next, ofType, turnError } from "../../support/events.ts";
import { CLAUDE } from "../../support/harness.ts";
import { spawnWorker } from "../../support/worker-process.ts";
import { record } from "../recorder.ts";
import { call, tools } from "../tools.ts";

const NOVA = "us.amazon.nova-pro-v1:0";
const WAITS = { retry: undefined };
const DOWN: MockReply = { fault: "unavailable" };
const LONG_GONE: MockReply = { fault: { status: 503, retryAfter: 200 } };
const agent = { tools: { look: tools.look } };

record(
  "outage",
  {
    agent: { ...agent, limits: { turn: { time: "6s" } } },
    modelOptions: { ...WAITS, price: { input: 3, output: 15 } },
    model: [call("look"), DOWN, { text: "Hal", fault: "cut" }, "Done.", LONG_GONE, LONG_GONE, { fault: "denied" }],
  },
  async ({ chat }) => {
    expect((await chat.ask("Wait")).usage.estimated).toBe(true);
    const waiting = await chat.send("Cancel the wait");
    await next(waiting, "model_retrying");
    await waiting.cancel();
    expect((await turnError(chat.ask("Run out of time"))).reason).toBe("budget");
    expect((await turnError(chat.ask("Fail"))).reason).toBe("model_failed");
    await chat.end();
  },
);

for (const compaction of ["summarize", "window"] as const) {
  record(
    `outage-${compaction}`,
    { agent, model: ["Done.", DOWN, DOWN, DOWN, LONG_GONE, "Back.", LONG_GONE, "The gist.", "Backup."] },
    async ({ chat, worker, addWorker, model }) => {
      await worker.shutdown();
      const models = [model(CLAUDE, WAITS), model(NOVA, { ...WAITS, contextWindow: 2000 })];
      await addWorker({ agent: { ...agent, compaction, model: models } });
      await chat.ask("word ".repeat(4000));
      expect((await chat.ask("Both are down")).text).toBe("Back.");
      expect((await chat.ask("One is down")).text).toBe("Backup.");
      expect(ofType(await chat.transcript(), "compacted")).toMatchObject([{ method: compaction }]);
      await chat.end();
    },
  );
}

record(
  "outage-summary",
  {
    agent,
    modelOptions: { ...WAITS, contextWindow: 4000 },
    model: ["Done.", { fault: "hang" }, DOWN, "The gist.", "Done."],
  },
  async ({ chat, mock }) => {
    await chat.ask("word ".repeat(2400));
    const cancelled = await chat.send("Cancel the summary");
    await expect.poll(() => mock.requests).toHaveLength(2);
    await cancelled.cancel();
    expect((await turnError(cancelled.answer())).partial.usage.estimated).toBe(true);
    await chat.ask("Wait for the summary");
    await chat.end();
  },
);

record(
  "cut-reply",
  { agent, model: [{ text: "So far", fault: "stall" }, { fault: "hang" }, "Done."] },
  async ({ chat, mock }) => {
    const writing = await chat.send("Write");
    await next(writing, "text_delta");
    await chat.send("Hang", { whenBusy: "interrupt" });
    expect((await turnError(writing.answer())).partial).toMatchObject({ text: "So far", cut: true });
    await expect.poll(() => mock.requests).toHaveLength(2);
    await chat.cancel();
    await chat.ask("Go on");
    await chat.end();
  },
);

record(
  "cut-reply-dead-worker",
  { agent, model: [{ text: "So far", fault: "stall" }, { text: "Lost", fault: "stall" }, "Done."] },
  async (stage) => {
    const { chat, defer } = stage;
    let { worker } = stage;
    const config = new URL("../no-tools.config.mjs", import.meta.url);
    const killWriter = async (message: string) => {
      await worker.shutdown();
      const writer = await spawnWorker(stage, { config, defer });
      const turn = await chat.send(message);
      await next(turn, "text_delta");
      await writer.kill();
      worker = await stage.addWorker({ agent });
      return turn;
    };
    const cancelled = await killWriter("Cancel");
    await cancelled.cancel();
    expect((await turnError(cancelled.answer())).partial).toMatchObject({ text: "So far", cut: true });
    expect((await (await killWriter("Retry")).answer()).usage.estimated).toBe(true);
    await chat.end();
  },
);
