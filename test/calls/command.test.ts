import { randomInt } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect } from "vitest";
import { turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { programOrSkip } from "../support/programs.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { call, obedient, plan, play } from "./support.ts";

const bwrap = process.platform === "linux" ? await programOrSkip("bwrap") : undefined;

function isSleeping(seconds: string): boolean {
  return readdirSync("/proc").some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").endsWith(`sleep\0${seconds}\0`);
    } catch {
      return false;
    }
  });
}

describe.skipIf(!bwrap)("a command tool in a conversation", () => {
  test("takes the model's text as text, and its program ends with a cancel or its worker", async ({ world, defer }) => {
    const opened = await world({ model: obedient });
    const options = { config: new URL("command.config.mjs", import.meta.url), env: { BWRAP: bwrap! }, defer };
    const worker = await spawnWorker(opened, options);
    const text = "$(echo no); `echo no` | $HOME";
    expect((await play(opened, [call("echo", { text })])).told).toMatchObject([{ exitCode: 0, stdout: text }]);

    const interrupt = async (how: () => Promise<void>) => {
      const seconds = `120.${randomInt(1e9)}`;
      const turn = await opened.chat.send(plan(call("sleep", { text: seconds })));
      await expect.poll(() => isSleeping(seconds)).toBe(true);
      await how();
      await expect.poll(() => isSleeping(seconds)).toBe(false);
      return turn;
    };
    const cancelled = await interrupt(() => opened.chat.cancel());
    expect((await turnError(cancelled.answer())).partial.calls[0]!.status).toBe("unknown");

    const orphaned = await interrupt(worker.kill);
    await spawnSurvivor(opened, options);
    expect((await orphaned.answer()).calls[0]!.status).toBe("unknown");
  });
});
