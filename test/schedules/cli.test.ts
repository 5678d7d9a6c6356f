import { describe } from "vitest";
import { projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { RARELY, removeSchedulesAfter } from "./support.ts";

const FILES = {
  "outlast.config.mjs": `
import { bedrock, defineConfig } from "outlast";
export default defineConfig({
  agents: { agent: { model: bedrock("us.amazon.nova-pro-v1:0") } },
  schedules: { morning: { agent: "agent", cron: "${RARELY}", timeZone: "Asia/Tokyo", message: "Plan my day." } },
});`,
};

describe("the command line", { timeout: 240_000 }, () => {
  test("syncs, triggers, pauses, lists and backfills schedules", async ({ start, defer, expect }) => {
    const w = await start({ model: ["A \x1b[2Jquiet\nday.", { fault: "denied" }] });
    removeSchedulesAfter(w, defer);
    const cli = projectOf(w);
    const run = (...args: string[]) => cli.run(["schedules", ...args]);
    cli.write(FILES);

    expect((await run("sync")).stdout).toBe("create  morning\nMade 1 change.\n");
    expect(await run("trigger", "morning", "--wait")).toMatchObject({ code: 0, stdout: "A quiet\nday.\n" });
    await expect.poll(async () => (await w.client.schedules.list())[0]?.last).toBeDefined();
    expect((await run("list")).stdout).toMatch(
      /Next +2044-02-29T07:00:00\+09:00 Monday\n[\s\S]*Last +completed: agent\/morning\S+\n +A quiet day.\n +Runs +1 started, 0 skipped/,
    );

    await run("pause", "morning", "--note", "On holiday.");
    const period = ["--from", "2016-01-01T00:00Z", "--to", "2017-01-01T00:00Z"];
    expect((await run("backfill", "morning", ...period)).stdout).toBe("2016-02-28T22:00:00.000Z\nQueued 1 run.\n");
    await expect.poll(async () => (await w.client.schedules.get("morning"))?.last?.status).toBe("failed");
    const [listed, synced, missing] = await Promise.all([run("list"), run("sync"), run("resume", "evening")]);
    expect(listed.stdout).toMatch(/Paused +On holiday.\n +Last +failed: \S+\n +model_failed: /);
    expect(synced.stdout).toBe("keep    morning (stays paused)\nNothing to change.\n");
    expect(missing).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .* has no schedule "evening"/) });
    await run("resume", "morning");
    expect((await w.client.schedules.get("morning"))?.paused).toBe(false);
  });
});
