import { expect } from "vitest";
import { ofType } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { spawnWorker } from "../support/worker-process.ts";
import { call, obedient, untilRequest } from "./support.ts";

test("a reader never sees the entries of a workflow task that did not complete", async ({ world, defer }) => {
  const opened = await world({ model: obedient });
  const { chat, temporal, settings } = opened;
  const config = new URL("shared.config.mjs", import.meta.url);
  const dying = await spawnWorker(opened, { config, defer });
  const { turn } = await untilRequest(chat, call("gated", {}));
  await dying.kill();

  // The query waits a second for the dead worker. Meanwhile a task starts, on a worker that will never finish it.
  const reading = chat.transcript();
  const { workflowService: service } = temporal;
  const [namespace, execution] = ["default", { workflowId: chat.workflowId }];
  await service.describeWorkflowExecution({ namespace, execution });
  await service.resetStickyTaskQueue({ namespace, execution });
  await turn.cancel();
  const poll = () => service.pollWorkflowTaskQueue({ namespace, taskQueue: { name: settings.taskQueue } });
  while ((await temporal.withDeadline(Date.now() + 30_000, poll)).query);
  await opened.addWorker();

  const seen = await reading;
  await turn.answer().catch(() => {});
  const all = await chat.transcript();
  expect(ofType(all, "request_answered")).toMatchObject([{ verdict: "cancelled" }]);
  expect(seen).toEqual(all.slice(0, seen.length));
  const tasks = (await opened.histories())[0]!.events!;
  const lost = tasks.findLast((event) => event.workflowTaskTimedOutEventAttributes?.timeoutType === 1)!;
  const answeredAt = Date.parse(ofType(all, "request_answered")[0]!.at);
  expect(answeredAt).toBeGreaterThanOrEqual(Number(lost.eventTime!.seconds) * 1000);
});
