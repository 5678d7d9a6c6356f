import proto from "@temporalio/proto";
import { NativeConnection } from "@temporalio/worker";
import { expect } from "vitest";
import { onlyCommitted } from "../../dist/workers/sdk/committed-queries.js";
import { startOf } from "../histories/stored.ts";
import { gate, ofType } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { patchOf, taskFailures } from "../support/history.ts";
import { addEmptyTask, hungWorker } from "./hung-worker.ts";
import { call, obedient, order, play, refundTool, untilRequest } from "./support.ts";

test("a reader never sees the entries of a workflow task that did not complete", async ({ world }) => {
  const opened = await world({ model: obedient });
  const { chat } = opened;
  const { turn, hung } = await waitingOnHungWorker(opened);

  // While the query waits, a task starts on a worker that will never finish it.
  const reading = chat.transcript();
  await hung.takeQuery();
  await turn.cancel();
  await hung.takeTask();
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

test("a query that saw the task of a refused update costs no later event", async ({ world }) => {
  const opened = await world({ model: obedient });
  const { chat, settings, temporal } = opened;
  // The update's task is held while a worker starts and takes the query.
  const options = { workflowId: chat.workflowId, taskQueue: settings.taskQueue, workflowTaskTimeout: "30s" } as const;
  const handle = await temporal.workflow.start("outlastConversation", {
    ...options,
    args: [{ version: 1, agent: "agent" }],
  });
  const { turn, hung } = await waitingOnHungWorker(opened);
  const reading = handle.query("transcript").catch(String);
  await hung.takeQuery();
  const updating = handle.executeUpdate("none", { updateId: "u" }).catch(String);
  const { taskToken, messages } = await hung.takeTask();
  await opened.addWorker();
  expect(await reading).toContain("Ask again in a moment");

  // Temporal erases the task, and the cancel gets the id of its first event.
  const rejection = { rejectedRequestMessageId: messages[0]!.id, failure: { message: "No." } };
  const value = proto.temporal.api.update.v1.Rejection.encode(rejection).finish();
  const body = { type_url: "type.googleapis.com/temporal.api.update.v1.Rejection", value };
  await temporal.workflowService.respondWorkflowTaskCompleted({
    namespace: "default",
    taskToken,
    capabilities: { discardSpeculativeWorkflowTaskWithEvents: true },
    messages: [{ id: "u/reject", protocolInstanceId: "u", body }],
  });
  expect(await updating).toContain("Update failed");
  await turn.cancel();
  await expect(turn.answer()).rejects.toMatchObject({ reason: "cancelled" });
});

// The guard is driven by hand, since the task must complete between a query's replay and the guard's own read.
test("a copy that replayed a task before its patch was recorded does not answer", async ({ start, defer }) => {
  const world = await start({ model: obedient, agent: { tools: { refund: refundTool().tool } } });
  const { chat } = await play(world, [call("refund")]);
  const [history] = await world.histories(chat);
  const marker = history!.events!.find((event) => patchOf(event) === "claims")!;
  const historyLength = Number(marker.markerRecordedEventAttributes!.workflowTaskCompletedEventId) - 1;
  const connection = await NativeConnection.connect({ address: world.settings.address });
  defer(() => connection.close());

  const refusalAfter = async (...jobs: object[]) => {
    const guard = onlyCommitted({ connection, namespace: "default" }, () => {});
    const at = { runId: startOf(history!).originalExecutionRunId, historyLength, isReplaying: true };
    await guard.before({ ...at, jobs: [{ initializeWorkflow: { workflowId: chat.workflowId } }, ...jobs] } as never);
    return guard.before({ ...at, jobs: [{ queryWorkflow: { queryId: "legacy_query" } }] } as never);
  };
  expect(await refusalAfter()).toContain("Ask again in a moment");
  expect(await refusalAfter({ notifyHasPatch: { patchId: "claims" } })).toBeUndefined();
});

test("a new worker takes an approval after the results that came before it", async ({ start }) => {
  const gates = [gate(), gate()];
  const look = refundTool({ effect: "read", run: ({ amount }) => gates[amount - 1]!.opened }).tool;
  const agent = { tools: { look, gated: refundTool({ needsApproval: true }).tool } };
  const { chat, worker, addWorker, histories } = await start({ agent, model: obedient });
  const looks = [0, 1].map((index) => call("look", { ...order(), amount: index + 1 }));
  const { turn, request } = await untilRequest(chat, [call("gated"), ...looks]);
  // Each result gets a workflow task of its own, which has nothing to start.
  for (const [done, { open }] of gates.entries()) {
    open();
    await expect.poll(async () => ofType(await chat.transcript(), "call_finished")).toHaveLength(done + 1);
  }
  const before = await chat.transcript();
  await worker.shutdown();

  const next = await addWorker({ agent });
  await chat.approve(request.id, { by: "lead" });
  await turn.answer();
  const after = await chat.transcript();
  await next.shutdown();
  await addWorker({ agent });

  expect(after.slice(0, before.length)).toEqual(before);
  expect(await chat.transcript()).toEqual(after);
  // A replay would join a task with no command to that of a refused update, too.
  const events = (await histories())[0]!.events!;
  const commanded = JSON.stringify(events).match(/(?<="workflowTaskCompletedEventId":")\d+/g)!;
  const tasks = events.filter((event) => event.workflowTaskCompletedEventAttributes);
  expect([...new Set(commanded)]).toEqual(tasks.map(({ eventId }) => String(eventId)));
  expect(taskFailures(await histories())).toEqual([]);
});

test("a new worker answers queries when the history ends in two tasks that did nothing", async ({ start }) => {
  const agent = { tools: { gated: refundTool({ needsApproval: true }).tool } };
  const opened = await start({ agent, model: obedient });
  const { turn, request } = await untilRequest(opened.chat, call("gated"));
  await opened.worker.shutdown();
  await addEmptyTask(opened);
  await addEmptyTask(opened);
  await opened.addWorker({ agent });

  expect(ofType(await opened.chat.transcript(), "request_opened")).toMatchObject([{ request: { id: request.id } }]);
  await opened.chat.approve(request.id, { by: "lead" });
  expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
  expect(taskFailures(await opened.histories())).toEqual([]);
});

test("a query of such a history, one event short of a rollover, leaves it replayable", async ({ world, folder }) => {
  const opened = await world({ model: obedient, settings: { storage: folder } });
  const agent = { tools: { gated: refundTool({ needsApproval: true }).tool } };
  const newest = async (of = opened.chat) => (await opened.histories(of))[0]!.events!.at(-1)!;
  const measuring = await opened.addWorker({ agent });
  const measured = await untilRequest(opened.newChat(), call("gated"));
  await measuring.shutdown();
  // A ping adds four events, and its task starts at the third.
  const pings = 10;
  const config = { rolloverEvents: Number((await newest(measured.chat)).eventId) + 4 * pings };

  const first = await opened.addWorker({ agent, config });
  const { turn } = await untilRequest(opened.chat, call("gated"));
  await first.shutdown();
  for (let sent = 0; sent < pings; sent++) await addEmptyTask(opened);
  expect(Number((await newest()).eventId)).toBe(config.rolloverEvents);
  const second = await opened.addWorker({ agent, config });
  const { runId } = await opened.temporal.workflow.getHandle(opened.chat.workflowId).describe();

  expect(await opened.chat.requests()).toHaveLength(1);
  await turn.cancel();
  await expect(turn.answer()).rejects.toMatchObject({ reason: "cancelled" });
  await expect.poll(() => opened.histories()).toHaveLength(2);
  await second.shutdown();
  await opened.addWorker({ agent, config });

  const replayed = opened.temporal.workflow.getHandle(opened.chat.workflowId, runId).query("status");
  expect(await replayed).toMatchObject({ requests: [] });
});

async function waitingOnHungWorker(opened: World) {
  const first = await opened.addWorker({ agent: { tools: { gated: refundTool({ needsApproval: true }).tool } } });
  const { turn } = await untilRequest(opened.chat, call("gated"));
  await first.shutdown();
  return { turn, hung: await hungWorker(opened) };
}
