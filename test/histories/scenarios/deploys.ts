import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { z } from "zod";
import { next } from "../../support/events.ts";
import { record } from "../recorder.ts";
import { KEYS } from "../stored.ts";
import { call, obedient, tools } from "../tools.ts";

const config = { deployGrace: "300ms" } as const;

record("hand-back", { config, model: obedient }, async ({ chat, worker, addWorker }) => {
  const turn = await chat.send("Call refund");
  const { request } = await next(turn, "request_opened");
  await worker.shutdown();
  await addWorker({ config, agent: { tools: { refund: { ...tools.refund, input: z.object({ id: z.string() }) } } } });
  await chat.approve(request.id, { by: "operator" });
  expect((await turn.answer()).calls).toMatchObject([{ status: "error" }]);
  await chat.end();
});

// The facts move from search attributes to the memo, and back.
record("search", {}, async ({ chat, worker, addWorker }) => {
  await chat.ask("One");
  await worker.shutdown();
  const without = await addWorker({ config: { searchAttributes: false } });
  await chat.ask("Two");
  await without.shutdown();
  await addWorker();
  await chat.ask("Three");
  await chat.end();
});

const queued = {
  pay: { ...tools.pay, taskQueue: "vault" },
  look: { ...tools.look, taskQueue: "unserved", queueTimeout: "200ms" },
} as const;

record("tool-queue", { agent: { tools: queued }, model: obedient }, async ({ chat, addWorker }) => {
  await addWorker({ agent: { tools: queued } }, { toolQueue: "vault" });
  expect((await chat.ask("Call pay look")).calls).toMatchObject([{ status: "ok" }, { status: "error" }]);
  await chat.end();
});

record(
  "audit-courier",
  (folder) => ({
    model: [call("look", "pay"), call("refund"), "Done.", call("look"), "Done."],
    worker: { audit: join(folder, "audit"), keys: KEYS },
  }),
  async ({ chat, temporal, histories, folder }) => {
    const audit = join(folder, "audit");
    const turn = await chat.send("Go");
    await chat.approve((await next(turn, "request_opened")).request.id, { by: "operator" });
    await turn.answer();
    rmSync(audit, { recursive: true });
    await chat.ask("This one is left with a courier");
    await chat.end();
    await temporal.workflow.getHandle(chat.workflowId).result();
    mkdirSync(audit);
    const couriers = (await histories())
      .flatMap(({ events }) => events ?? [])
      .flatMap((event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId ?? []);
    await Promise.all(couriers.map((workflowId) => temporal.workflow.result(workflowId)));
    rmSync(audit, { recursive: true });
    return [chat, ...couriers.map((workflowId) => ({ workflowId }))];
  },
);
