import { randomUUID } from "node:crypto";
import { agentTool } from "outlast";
import { expect } from "vitest";
import { endOf, morningOn } from "../../schedules/support.ts";
import { next } from "../../support/events.ts";
import { newQueue, plainWorker, usersBundle } from "../../temporal/support.ts";
import { record } from "../recorder.ts";
import { obedient, tools } from "../tools.ts";

record("retry-remembered", { model: [{ fault: "denied" }, "One.", "Two."] }, async (stage) => {
  await stage.worker.shutdown();
  const { run } = await morningOn(stage, stage.defer);
  const { workflowId } = await run();
  await stage.client.conversationOf(workflowId).turn("run").retry();
  await endOf(stage, workflowId);
  return [await run()];
});

const delegates = { calls: [{ tool: "clerk", input: { task: "Call refund" } }] };

record(
  "terminated-sub-agent",
  {
    agent: { tools: { ...tools, clerk: agentTool("agent") } },
    model: (sent) => (sent.text === "Delegate" && sent.step === 0 ? delegates : obedient(sent)),
  },
  async ({ chat, temporal }) => {
    const turn = await chat.send("Delegate");
    await next(turn, "request_opened");
    await temporal.workflow.getHandle((await chat.children())[0]!.workflowId).terminate();
    await turn.answer();
    await chat.end();
  },
);

record("joined", { model: obedient }, async (stage) => {
  const { temporal, client, settings } = stage;
  const [taskQueue, id] = [newQueue(), randomUUID()];
  await plainWorker(stage, stage.defer, { taskQueue, workflowBundle: await usersBundle() });
  const args = [["agent", "Call refund", { id, taskQueue: settings.taskQueue }]];
  const begin = () => temporal.workflow.start("ask", { workflowId: randomUUID(), taskQueue, args });
  await begin();
  await next(client.conversation("agent", id), "request_opened");
  const joins = [];
  for (const joiner of [await begin(), await begin()]) {
    await expect.poll(async () => (await joiner.describe()).raw.pendingActivities).toHaveLength(1);
    joins.push({ joiner, workflowId: (await joiner.describe()).raw.pendingChildren![0]!.workflowId! });
  }
  await joins[0]!.joiner.terminate();
  for (const { workflowId } of joins) await endOf(stage, workflowId);
  return joins;
});
