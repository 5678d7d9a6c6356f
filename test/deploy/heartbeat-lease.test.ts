import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { leaseThread } from "../../dist/workers/sdk/heartbeat-lease.js";

test("a heartbeat thread goes to the next worker once it is free, and never to one with other credentials", async () => {
  const namespace = randomUUID();
  /** Whether the lease took a new thread, and how to end it. */
  const lease = async (authorization: string) => {
    let isNew = false;
    const note = () => (isNew = true);
    await setImmediate();
    process.on("worker", note);
    const settings = { url: "http://127.0.0.1:1", headers: { namespace, authorization }, tls: {} };
    const { end } = leaseThread(settings, () => {});
    onTestFinished(end);
    await new Promise(process.nextTick);
    process.off("worker", note);
    return { isNew, end };
  };

  const [first, beside] = [await lease("a"), await lease("a")];
  first.end();
  const [other, next] = [await lease("b"), await lease("a")];
  expect([first, beside, other, next].map(({ isNew }) => isNew)).toEqual([true, true, true, false]);
});
