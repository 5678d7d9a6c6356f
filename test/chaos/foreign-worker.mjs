// A team's own Temporal worker, whose activities are the agent's foreign tools.
import { setTimeout as delay } from "node:timers/promises";
import { ApplicationFailure, heartbeat } from "@temporalio/activity";
import { NativeConnection, Worker } from "@temporalio/worker";
import { createDataConverter } from "outlast/client";
import { report } from "./report.mjs";

const activityOf =
  (tool, padding) =>
  async ({ op, ms }, { idempotencyKey: key }) => {
    const beats = setInterval(heartbeat, 500);
    try {
      if (!(await report("after the effect", { tool, op, key, pid: process.pid })))
        throw ApplicationFailure.nonRetryable("Voided.");
      return await delay(ms, op.padEnd(padding, "x"));
    } finally {
      clearInterval(beats);
    }
  };

/** Temporal may be down just as this process starts. */
const connect = () =>
  NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }).catch(() => delay(500).then(connect));

process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
const options = {
  connection: await connect(),
  taskQueue: "foreign",
  activities: { pay_foreign: activityOf("pay_foreign", 0), look_foreign: activityOf("look_foreign", 1_200_000) },
  dataConverter: await createDataConverter(),
};
const create = () => Worker.create(options).catch(() => delay(500).then(create));
const running = (await create()).run();
process.send("ready");
await running;
