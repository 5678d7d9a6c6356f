import { describe, expect } from "vitest";
import { test } from "../support/harness.ts";
import { programOrSkip } from "../support/programs.ts";
import { startValkey } from "../support/valkey.ts";
import { spawnWorker } from "../support/worker-process.ts";
import { call, obedient, play } from "./support.ts";

describe.skipIf(!(await programOrSkip("valkey-server")))("two worker processes on one Valkey", () => {
  test("share a cache and a rate limit, and refuse limited calls while it is down", async ({ world, defer }) => {
    const valkey = await startValkey();
    defer(() => valkey.stop());
    // A task queue for each worker says which of them takes a call.
    const onWorker = async () => {
      const own = await world({ model: obedient, settings: { redisUrl: valkey.url } });
      const config = new URL("shared.config.mjs", import.meta.url);
      return { ...own, process: await spawnWorker(own, { config, defer, env: { OUTLAST_LOG_FORMAT: "text" } }) };
    };
    const [first, second] = await Promise.all([onWorker(), onWorker()]);

    const [miss] = (await play(first, [call("cached", {})])).calls;
    const [hit, own] = (await play(second, [[call("cached", "{}"), call("cached", { other: 1 })]])).calls;
    expect(hit).toMatchObject({ cached: true, result: miss!.result });
    expect(own!.result).not.toBe(miss!.result);
    await expect.poll(second.process.log).toMatch(/INFO .* cached\] Mended the arguments/);

    const burst = [[1, 2, 3].map((n) => call("limited", { n }))];
    const statuses = (await Promise.all([play(first, burst), play(second, burst)])).flatMap((each) => each.statuses);
    expect(statuses.sort()).toEqual(["denied", "denied", "denied", "ok", "ok", "ok"]);

    await valkey.kill();
    const { calls } = await play(second, [[call("cached", {}), call("limited", {})]]);
    expect(calls).toMatchObject([
      { status: "ok", result: own!.result },
      { status: "denied", error: { message: expect.stringContaining("The rate limit cannot be checked") } },
    ]);
  });
});
