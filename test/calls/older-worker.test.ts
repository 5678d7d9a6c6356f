import { defaultPayloadConverter, msToTs } from "@temporalio/common";
import proto from "@temporalio/proto";
import { agentTool } from "outlast";
import { expect } from "vitest";
import { startOf } from "../histories/stored.ts";
import { test } from "../support/harness.ts";
import { patchesIn, scheduledIn } from "../support/history.ts";
import { hungWorker, pollTask } from "./hung-worker.ts";
import { call, obedient, order, play, refundTool, untilRequest } from "./support.ts";

const SCHEDULE_ACTIVITY = proto.temporal.api.enums.v1.CommandType.COMMAND_TYPE_SCHEDULE_ACTIVITY_TASK;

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

test("0.1.0 can take no run that has this release's spec, and none that such a run starts", async ({ world }) => {
  const opened = await world({ model: obedient });
  const slow = refundTool({ effect: "read", background: { after: "10s" } }).tool;
  const helper = agentTool("helper");
  const config = { rolloverEvents: 40, agents: { helper: { model: opened.model() } } };
  await opened.addWorker({ agent: { tools: { slow, helper } }, config });
  const { chat, statuses } = await play(opened, [
    call("slow"),
    call("helper", { task: "Help." }),
    call("slow", order(6)),
  ]);

  const [first, ...later] = await opened.histories(chat);
  const inputs = [first!, ...later]
    .flatMap(({ events }) =>
      events!.flatMap((event) => event.startChildWorkflowExecutionInitiatedEventAttributes ?? []),
    )
    .concat(later.map(startOf))
    .map(({ input }) => JSON.parse(String(input!.payloads![0]!.data)));
  expect(statuses).toEqual(["ok", "ok", "ok"]);
  expect(patchesIn([first!])).toContain("after-0.1");
  expect(later).not.toEqual([]);
  expect(new Set(inputs.map(({ version }) => version))).toEqual(new Set([2]));
});

test("a worker gives no spec to a run that 0.1.0 can still take", async ({ world }) => {
  const opened = await world();
  const { temporal, settings } = opened;
  await opened.addWorker();
  const taskQueue = `${settings.taskQueue}-old`;
  const old = await temporal.workflow.start("outlastConversation", { workflowId: `agent/${taskQueue}`, taskQueue });
  const { taskToken } = await pollTask(opened, { name: taskQueue });
  const task = { agent: "agent", actor: { id: "ann" }, turn: "one", message: "Hi" };
  const scheduleActivityTaskCommandAttributes = {
    activityId: "1",
    activityType: { name: "outlast.agent" },
    taskQueue: { name: settings.taskQueue },
    input: { payloads: [defaultPayloadConverter.toPayload(task)] },
    startToCloseTimeout: msToTs("90s"),
  };
  const commands = [{ commandType: SCHEDULE_ACTIVITY, scheduleActivityTaskCommandAttributes }];
  await temporal.workflowService.respondWorkflowTaskCompleted({ namespace: "default", taskToken, commands });

  const { history } = await pollTask(opened, { name: taskQueue });
  await old.terminate();
  const [result] = history!.events!.flatMap((event) => event.activityTaskCompletedEventAttributes?.result ?? []);
  expect(JSON.parse(String(result!.payloads![0]!.data))).toMatchObject({
    handedBack: expect.stringContaining("upgraded"),
  });
});
