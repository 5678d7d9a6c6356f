import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe } from "vitest";
import { readLedger } from "../../examples/refunds/ledger.ts";
import { scriptedReply } from "../../examples/refunds/script.ts";
import { gate, next, untilAbort } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { startPoints } from "../support/points.ts";
import { spawnWorker } from "../support/worker-process.ts";

describe.concurrent("the refund example", { timeout: 120_000 }, () => {
  test("pays once, or says unknown, wherever its worker is killed", async ({ world, defer, folder, expect }) => {
    const asking = gate();
    let isKilled = false;
    const opened = await world({
      async model(request) {
        if (request.text === "next step" && request.step === 2 && !isKilled) {
          asking.open();
          await untilAbort(request.signal);
        }
        return scriptedReply(request);
      },
    });
    const points = await startPoints();
    defer(points.close);
    const ledger = join(folder, "ledger.jsonl");
    const config = new URL("refunds.config.mjs", import.meta.url);
    const spawn = () => spawnWorker(opened, { config, env: { ...points.env, REFUNDS_LEDGER: ledger }, defer });
    const worker = await spawn();

    // Each customer is named for the point at which their refund is when the worker dies.
    const chatOf = (id: string) =>
      opened.client.conversation("refunds", `${id} ${opened.settings.taskQueue}`, { actor: { id } });
    const complain = (id: string) => chatOf(id).send(id, { messageId: "m1" });
    const requestOf = async (id: string) => (await next(chatOf(id).turn("m1"), "request_opened")).request;
    const approve = async (id: string) => chatOf(id).approve((await requestOf(id)).id, { by: "dana" });
    const stopAt = (point: string, id: string, go: typeof approve | typeof complain) =>
      Promise.all([points.hold(`${point}:${id}`), go(id)]);

    const running = ["marked", "paid", "toModel", "reconcile"];
    const gates = ["schema", "check", "needsApproval", "onRequest"];
    const approved = [...running, "second check", "next step"];
    await Promise.all([...approved, "waiting"].map((id) => complain(id).then(() => requestOf(id))));
    await Promise.all([...running.map((id) => stopAt(id, id, approve)), approve("next step"), asking.opened]);
    // These come last, since a gate that is held for long refuses its call.
    await Promise.all([...gates.map((id) => stopAt(id, id, complain)), stopAt("check", "second check", approve)]);
    await worker.kill();
    isKilled = true;
    await spawn();
    await Promise.all([...gates, "waiting"].map(approve));

    for (const id of [...gates, "waiting", ...approved]) {
      const { calls, text } = await chatOf(id).turn("m1").answer();
      const refunds = (await readLedger(ledger)).filter(({ customer }) => customer === id).length;
      expect({ id, refunds, status: calls[1]!.status, text }).toEqual(
        id === "marked"
          ? { id, refunds: 0, status: "unknown", text: expect.stringContaining("cannot tell") }
          : { id, refunds: 1, status: "ok", text: expect.stringContaining("I have refunded") },
      );
      expect(points.count(`marked:${id}`)).toBe(1);
    }
    await points.reached("onRequest:onRequest", 2);
  });

  test.runIf(TEST_ALL)("runs as a demo (set TEST_ALL=1)", async ({ expect }) => {
    const jiti = "node_modules/jiti/lib/jiti-cli.mjs";
    const { stdout } = await promisify(execFile)(process.execPath, [jiti, "examples/refunds/demo.ts"]);
    expect(stdout).toMatch(/kill -9[\s\S]*refund_order: ok[\s\S]*Refunds in the ledger: 1\n$/);
  });
});
