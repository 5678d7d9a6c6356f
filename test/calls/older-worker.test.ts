import { expect } from "vitest";
import { test } from "../support/harness.ts";
import { scheduledIn } from "../support/history.ts";
import { hungWorker } from "./hung-worker.ts";
import { call, obedient, play, refundTool, untilRequest } from "./support.ts";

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

test("an idempotent call has a fingerprint that 0.1.0 refuses, unless its key is the same there", async ({ start }) => {
  const tool = (repeatable: boolean) => refundTool({ effect: "idempotent", repeatable }).tool;
  const world = await start({ model: obedient, agent: { tools: { put: tool(false), roll: tool(true) } } });
  const { chat, statuses } = await play(world, [call("put"), call("roll")]);

  const tasks = scheduledIn(await world.histories(chat)).map(({ input }) => String(input!.payloads![0]!.data));
  const [put, roll] = tasks.flatMap((task) => JSON.parse(task).policy?.fingerprint ?? []);
  expect(statuses).toEqual(["ok", "ok"]);
  expect([put, roll]).toEqual([`by-order:${roll}`, expect.stringMatching(/^[\da-f]{16}$/)]);
});
