import { agentTool } from "outlast";
import { expect } from "vitest";
import { keys, trailOn } from "../audit/support.ts";
import { call, obedient, order, plan, refundTool } from "../calls/support.ts";
import { gate } from "../support/events.ts";
import { test } from "../support/harness.ts";

test("children of a terminated conversation start no new effect, end, and leave an audit that says so", async ({
  world: open,
  folder,
  defer,
}) => {
  const terminated = gate();
  const { tool, runs } = refundTool({ run: () => terminated.opened.then(() => "Paid.") });
  const tools = {
    refund: tool,
    slow: { ...tool, background: { after: "1m" as const } },
    gated: { ...tool, needsApproval: true },
    clerk: agentTool("agent"),
  };
  const world = await open({ model: obedient, settings: { keys } as never });
  const { chat, temporal } = world;
  await world.addWorker({ agent: { tools } }, { audit: folder });
  const clerk = (...steps: object[]) => call("clerk", { task: plan(...steps) });
  const refunds = [1, 2, 3].map((amount) => call("refund", order(amount)));
  await chat.send(
    plan([clerk(...refunds), clerk(clerk(call("gated"))), call("slow", order(7)), call("refund", order(8))]),
  );
  await expect.poll(() => runs).toHaveLength(3);
  await expect.poll(() => chat.requests()).toHaveLength(1);
  const children = await chat.children();

  await temporal.workflow.getHandle(chat.workflowId).terminate();
  terminated.open();
  await Promise.all(children.map(({ workflowId }) => temporal.workflow.getHandle(workflowId).result()));

  expect(runs.map(({ amount }) => amount).sort()).toEqual([1, 7, 8]);
  const trail = await trailOn(folder, defer);
  const records = (await trail.list()).filter(({ kind, tool }) => kind !== "intent" && tool !== "clerk");
  const [own, others] = [true, false].map((is) =>
    records.filter(({ conversation, tool }) => (conversation === chat.workflowId && tool === "refund") === is),
  );
  expect(others!.map(({ tool, status }) => `${tool} ${status}`).sort()).toEqual([
    "gated cancelled",
    "refund denied",
    "refund ok",
    "slow ok",
  ]);
  // The conversation's own call is recorded only if its worker learnt of the end before the call returned.
  await expect
    .poll(async () => {
      const [{ unfinished }, all] = await Promise.all([trail.verify(), trail.list({ conversation: chat.workflowId })]);
      return [...unfinished, ...all.filter(({ kind }) => kind === "late")];
    })
    .toMatchObject([{ conversation: chat.workflowId, tool: "refund" }]);
  expect(own!.filter(({ kind }) => kind === "call")).toEqual([]);
});
