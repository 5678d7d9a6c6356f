// What outlives a run: a conversation's archives, an idle conversation's end, and deleting.
import { expect } from "vitest";
import { archivesOf } from "../../support/archives.ts";
import { record } from "../recorder.ts";
import { obedient, tools } from "../tools.ts";

record(
  "archive-in-temporal",
  {
    config: { rolloverEvents: 40 },
    agent: { compaction: "window", idleTimeout: "5s" },
    modelOptions: { contextWindow: 2000, maxTokens: 500 },
    model: () => "x".repeat(1500),
  },
  async ({ chat, temporal, settings }) => {
    for (let n = 0; n < 6; n++) await chat.ask(`Message ${n}`);
    expect(await temporal.workflow.getHandle(chat.workflowId).result()).toMatchObject({ ended: "idle" });
    const args = [{ version: 1, workflowId: chat.workflowId, checkAfterMs: 1 }];
    const ended = { workflowId: "outlast:archive/ended", taskQueue: settings.taskQueue };
    await temporal.workflow.execute("outlastArchive", { ...ended, args });
    return [chat, ...(await archivesOf(temporal, chat)), ended];
  },
);

const keyed = { pay: { ...tools.pay, key: () => "erased" } };

record("erase", { agent: { tools: keyed }, model: obedient }, async ({ chat, temporal, settings }) => {
  await chat.ask("Call pay");
  await chat.delete();
  const left: { workflowId: string }[] = [];
  const query = `TaskQueue = '${settings.taskQueue}' AND WorkflowType = 'outlastErase'`;
  for await (const { workflowId } of temporal.workflow.list({ query })) left.push({ workflowId });
  expect(left).toHaveLength(1);
  return left;
});
