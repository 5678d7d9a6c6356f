import { activityTool, workflowTool } from "outlast";
import { expect } from "vitest";
import { plainWorker, usersBundle } from "../../temporal/support.ts";
import { record } from "../recorder.ts";
import { fail, obedient, tool } from "../tools.ts";

const once = { ...tool, effect: "once", taskQueue: "billing" } as const;
const tools = {
  charge: activityTool({ ...once, activity: "charge" }),
  lost: activityTool({ ...once, activity: "lost" }),
  ship: workflowTool({ ...once, input: tool.input.transform(() => ({ id: "quick" })), workflow: "job" }),
  unserved: workflowTool({ ...once, workflow: "job", taskQueue: "nobody", queueTimeout: "200ms" }),
};

record("foreign-tools", { agent: { tools }, model: obedient }, async (stage) => {
  const activities = { charge: async () => "charged", lost: () => fail(new Error("Lost")), note: async () => {} };
  await plainWorker(stage, stage.defer, { taskQueue: "billing", activities, workflowBundle: await usersBundle() });
  const { calls } = await stage.chat.ask("Call charge lost ship unserved");
  expect(calls.map(({ status }) => status)).toEqual(["ok", "unknown", "ok", "error"]);
  await stage.chat.end();
  const events = (await stage.histories()).flatMap((history) => history.events ?? []);
  const children = events.flatMap(
    (event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId ?? [],
  );
  return [stage.chat, ...children.map((workflowId) => ({ workflowId }))];
});
