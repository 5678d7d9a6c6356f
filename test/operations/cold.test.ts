import { defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { test } from "../support/harness.ts";

const pay = defineTool({
  description: "Pays.",
  input: z.object({}),
  effect: "once",
  needsApproval: true,
  run: () => 1,
});
const model = ({ text, results }) => (text === "pay" && !results.length ? { calls: [{ tool: "pay" }] } : "Done.");

test("a new worker answers a plain query at the first try, for open and closed runs", async ({ start }) => {
  const setup = { agent: { tools: { pay } } };
  const w = await start({ model, ...setup });
  const [idle, waiting, ended, terminated] = [w.newChat(), w.newChat(), w.newChat(), w.newChat()];
  const turn = await waiting.send("pay");
  await Promise.all([idle, ended, terminated].map((chat) => chat.ask("Hi")));
  await expect.poll(() => waiting.requests()).toHaveLength(1);
  await ended.end();
  await w.temporal.workflow.getHandle(terminated.workflowId).terminate();
  await w.worker.shutdown();
  await w.addWorker(setup);

  for (const { workflowId } of [idle, waiting, ended, terminated]) {
    expect(await w.temporal.workflow.getHandle(workflowId).query("status")).toMatchObject({ actorId: "anonymous" });
  }
  await waiting.approve((await waiting.requests())[0]!.id, { by: "bob" });
  expect(await turn.answer()).toMatchObject({ text: "Done." });
  await idle.ask("Again");
  const events = [...(await w.histories(idle)), ...(await w.histories(waiting))].flatMap(({ events }) => events ?? []);
  expect(events.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
});
