import { expect } from "vitest";
import { test } from "../support/harness.ts";
import { hungWorker } from "./hung-worker.ts";
import { call, obedient, refundTool, untilRequest } from "./support.ts";

test("a read that an older worker cannot replay is answered by a newer one", async ({ world }) => {
  const opened = await world({ model: obedient });
  const first = await opened.addWorker({ agent: { tools: { gated: refundTool({ needsApproval: true }).tool } } });
  await untilRequest(opened.chat, call("gated"));
  await first.shutdown();
  const older = await hungWorker(opened);

  const reading = opened.chat.transcript();
  await older.failQuery();
  await opened.addWorker();

  expect((await reading).at(-1)).toMatchObject({ type: "request_opened" });
});
