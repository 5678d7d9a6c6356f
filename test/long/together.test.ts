import type { MockReply } from "outlast/testing";
import { expect } from "vitest";
import { endOf, removeSchedulesAfter } from "../schedules/support.ts";
import { next } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";
import { TEST_ALL } from "../support/long.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";

const config = new URL("together.config.mjs", import.meta.url);
const FIRST_REPLY: Record<string, MockReply> = {
  Digest: {
    calls: [
      { tool: "editor", input: { task: "Publish" } },
      { tool: "reader", input: { task: "Crawl" } },
    ],
  },
  Publish: { calls: [{ tool: "publish" }] },
  Crawl: { calls: [{ tool: "crawl" }] },
  Archive: { calls: [{ tool: "archive" }, { tool: "sign" }] },
};

test.runIf(TEST_ALL)(
  "a scheduled run with two sub-agents, and a chat with long calls, go through a kill and rollovers (set TEST_ALL=1)",
  async ({ world, defer }) => {
    const w = await world({
      model: ({ text, step, results }) =>
        step === 0 ? FIRST_REPLY[text]! : results.map(({ content }) => content).join(" and ") || "Noted.",
    });
    const points = await startPoints();
    defer(points.close);
    removeSchedulesAfter(w, defer);
    const options = { config, env: points.env, defer };
    const [worker] = await Promise.all([
      spawnWorker(w, options),
      w.client.schedules.sync((await import(config.href)).default),
    ]);

    const held = [points.hold("reader page 3"), points.hold("archive page 3")];
    const run = await w.client.schedules.trigger("morning");
    const turn = await w.chat.send("Archive");
    const [approval, signature] = await Promise.all([
      next(run, "request_opened"),
      next(turn, "request_opened"),
      next(turn, "call_backgrounded"),
      ...held,
    ]);
    await worker.kill();
    await spawnSurvivor(w, options);
    await w.client.conversationOf(run.workflowId).approve(approval.request.id, { by: "editor" });
    await w.chat.resolve(signature.request.id, "signed");

    expect((await run.answer()).text).toBe("published and crawled");
    expect((await endOf(w, run.workflowId)).status).toBe("COMPLETED");
    expect(["published", "delivered published and crawled"].map(points.count)).toEqual([1, 1]);
    expect(await next(w.chat, "call_finished", ({ tool }) => tool === "archive")).toMatchObject({ result: "crawled" });
    expect(await next(w.chat, "call_finished", ({ tool }) => tool === "sign")).toMatchObject({ result: "signed" });
    for (const label of ["reader", "archive"]) {
      expect([1, 2, 3, 4].map((page) => points.count(`${label} page ${page}`))).toEqual([1, 1, 2, 1]);
    }
    for (const runs of [await w.histories(run), await w.histories()]) {
      expect(runs.length).toBeGreaterThan(1);
      expect(taskFailures(runs)).toEqual([]);
    }
  },
);
