import { describe } from "vitest";
import { type Defer, test, type World } from "../support/harness.ts";
import { scheduledIn, taskFailures } from "../support/history.ts";
import { startPoints } from "../support/points.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { endOf, MORNING, memoryIn, removeSchedulesAfter, runToEnd } from "./support.ts";

const config = new URL("crashes.config.mjs", import.meta.url);

async function workersOn(world: World, defer: Defer) {
  const points = await startPoints();
  defer(points.close);
  removeSchedulesAfter(world, defer);
  const options = { config, env: points.env, defer };
  return { points, spawn: () => spawnWorker(world, options), survive: () => spawnSurvivor(world, options) };
}

describe.concurrent("a schedule", { timeout: 240_000 }, () => {
  test("fires by the clock between two workers, and the second delivers its run", async ({ world, defer, expect }) => {
    const w = await world({ model: () => "The digest." });
    const { points, spawn, survive } = await workersOn(w, defer);
    const { schedules } = w.client;
    const first = await spawn();
    await schedules.set("morning", MORNING);
    await runToEnd(w);
    await first.kill();

    await schedules.set("morning", { ...MORNING, cron: "*/2 * * * * *" });
    await expect.poll(async () => (await schedules.get("morning"))?.skipped.overlap).toBeGreaterThan(0);
    await schedules.pause("morning");
    const { workflowId, scheduledAt } = (await schedules.get("morning"))!.running!;
    expect(Date.parse(scheduledAt) % 2000).toBe(0);
    await survive();

    expect((await endOf(w, workflowId)).status).toBe("COMPLETED");
    expect(points.count("result The digest.")).toBe(2);
    expect(w.mock.requests.map((request) => memoryIn(request).length)).toEqual([0, 1]);
    expect(await schedules.get("morning")).toMatchObject({ runs: 2, last: { workflowId, scheduledAt } });
  });

  test("keeps a run's time, memory and key through rollovers and killed workers", async ({ world, defer, expect }) => {
    const w = await world({ model: ["First."] });
    const { points, spawn, survive } = await workersOn(w, defer);
    const [worker] = await Promise.all([spawn(), w.client.schedules.set("morning", MORNING)]);
    await runToEnd(w);

    w.mock.play(({ step }) => (step < 7 ? { calls: [{ tool: "work", input: { n: step } }] } : "Second."));
    const [working, delivering] = [points.hold("work 4"), points.hold("result Second.")];
    const run = await w.client.schedules.trigger("morning");
    await working;
    await worker.kill();
    const second = await spawn();
    await delivering;
    await second.kill();
    await survive();

    expect((await endOf(w, run.workflowId)).status).toBe("COMPLETED");
    const last = w.mock.requests.at(-1)!;
    expect(JSON.stringify(last.messages).match(new RegExp(`\\d for ${run.scheduledAt}`, "g"))).toHaveLength(7);
    expect(memoryIn(last)).toMatchObject([{ answer: "First." }]);
    const histories = await w.histories(run);
    expect(histories.length).toBeGreaterThan(2);
    expect(taskFailures(histories)).toEqual([]);
    const deliveries = scheduledIn(histories).filter(({ activityType }) => activityType?.name === "outlast.result");
    expect(deliveries).toHaveLength(1);
    const { idempotencyKey } = JSON.parse(Buffer.from(deliveries[0]!.input!.payloads![0]!.data!).toString());
    expect([points.count("result Second."), points.count(`key ${idempotencyKey}`)]).toEqual([2, 2]);

    w.mock.play(["Third."]);
    await runToEnd(w);
    expect(memoryIn(w.mock.requests.at(-1))).toMatchObject([{ answer: "First." }, { answer: "Second." }]);
  });
});
