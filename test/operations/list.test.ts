import { randomUUID } from "node:crypto";
import { defineTool } from "outlast";
import { startDevServer } from "outlast/testing";
import { expect } from "vitest";
import { z } from "zod";
import { CLAUDE, test } from "../support/harness.ts";
import { taskFailures } from "../support/history.ts";

const pay = defineTool({
  description: "Pays.",
  input: z.object({}),
  effect: "once",
  needsApproval: true,
  run: () => "Paid.",
});
const model = ({ text, results }) => {
  if (results.length) return "Done.";
  if (text.includes("fail")) return { fault: "denied" as const };
  return text.includes("pay") ? { calls: [{ tool: "pay", input: {} }] } : "Hello.";
};
const AWKWARD = [`o'brien" OR 1=1 --`, "back\\slash\\", "100%_é😀"];

test.for([true, false])("list filters and pages, with searchAttributes: %s", async (searchAttributes, { start }) => {
  const agent = { tools: { pay }, variants: { brief: { weight: 100, instructions: "Be brief." } } };
  const w = await start({ model, agent, config: { searchAttributes } });
  const [idle, waiting, failed, ended] = [...AWKWARD, "ann"].map((id) => w.newChat({ actor: { id } }));
  await Promise.all([idle!.ask("Hi"), waiting!.send("pay"), failed!.ask("fail").catch(() => {}), ended!.ask("Hi")]);
  await ended!.end();
  const ids = async (options) => (await w.client.list(options)).map(({ workflowId }) => workflowId);

  for (const [status, chat] of Object.entries({ idle, waiting, failed, ended })) {
    await expect.poll(() => ids({ status })).toEqual([chat!.workflowId]);
  }
  for (const [index, actor] of AWKWARD.entries()) {
    expect(await ids({ actor })).toEqual([[idle, waiting, failed][index]!.workflowId]);
  }
  expect(await ids({ actor: "ANN" })).toEqual([]);
  expect(await ids({ variant: "none" })).toEqual([]);
  expect(await w.client.requests()).toMatchObject([{ workflowId: waiting!.workflowId, tool: "pay" }]);
  await expect.poll(() => ids({ open: true })).toHaveLength(3);
  const all = await w.client.list({ agent: "agent", variant: "brief", model: `bedrock:${CLAUDE}` });
  expect(all).toHaveLength(4);
  const starts = all.map(({ runStartedAt }) => Date.parse(runStartedAt));
  expect(await ids({ since: new Date(Math.min(...starts) - 1) })).toHaveLength(4);
  expect(await ids({ since: new Date(Math.max(...starts) + 1) })).toEqual([]);
  expect(await w.client.list({ limit: 2, after: all[0]!.cursor })).toEqual(all.slice(1, 3));
  await expect(ids({ after: "nonsense" })).rejects.toThrow("list.after: expected the cursor");
  await expect(ids({ status: "busy" })).rejects.toThrow("list.status");

  const upserts = (await w.histories(ended))[0]!.events!.flatMap(
    (event) => event.upsertWorkflowSearchAttributesEventAttributes?.searchAttributes?.indexedFields ?? [],
  );
  const names = [
    ["OutlastActor", "OutlastAgent", "OutlastModel", "OutlastStatus", "OutlastVariant"],
    ["OutlastStatus"],
    ["OutlastStatus"],
  ];
  const ours = upserts.filter((fields) => !fields.TemporalChangeVersion);
  expect(ours.map((fields) => Object.keys(fields).sort())).toEqual(searchAttributes ? names : []);
});

test("a worker registers the attributes, and a run outlives their deletion", async ({ world, defer }) => {
  // The shared server caches its search attributes.
  const server = await startDevServer();
  defer(server.stop);
  const w = await world({ model, settings: { address: server.address } });
  const namespace = `test-${randomUUID()}`;
  const { workflowService, operatorService } = w.temporal
    .connection as never as import("@temporalio/client").Connection;
  await workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
  });
  await expect.poll(() => workflowService.countWorkflowExecutions({ namespace })).toBeDefined();
  await w.addWorker({ agent: { tools: { pay } }, config: { rolloverEvents: 40 } }, { namespace });
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  expect(Object.keys(customAttributes)).toHaveLength(5);

  const client = await w.addClient({ namespace, timeout: "30s" });
  const chat = client.conversation("agent", "a", { actor: { id: "ann" } });
  const turn = await chat.send("pay");
  const query = "OutlastStatus = 'waiting' AND OutlastActor = 'ann'";
  const count = async () => Number((await workflowService.countWorkflowExecutions({ namespace, query })).count);
  await expect.poll(count).toBe(1);
  await operatorService.removeSearchAttributes({ namespace, searchAttributes: Object.keys(customAttributes) });
  await expect.poll(() => count().catch(() => "refused")).toBe("refused");

  const [request] = await client.requests();
  await chat.approve(request!.id, { by: "bob" });
  expect(await turn.answer()).toMatchObject({ text: "Done." });
  for (const _ of [1, 2, 3]) await chat.ask("Hi");
  await expect.poll(() => client.list({ actor: "ann", status: "idle" })).toMatchObject([{ id: "a", turns: 4 }]);
  const { history } = await workflowService.getWorkflowExecutionHistory({ namespace, execution: chat });
  expect(history!.events![0]!.workflowExecutionStartedEventAttributes!.continuedExecutionRunId).toBeTruthy();
  expect(taskFailures([history!])).toEqual([]);
});
