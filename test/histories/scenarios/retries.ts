import type { HookContext } from "outlast";
import type { MockReply } from "outlast/testing";
import { expect } from "vitest";
import { endOf, morningOn, settleWhileDelivering } from "../../schedules/support.ts";
import { turnError } from "../../support/events.ts";
import { record } from "../recorder.ts";
import { call, tools } from "../tools.ts";

const DENIED: MockReply = { fault: "denied" };

let isHookBroken = true;
async function beforeTurn({ call }: HookContext) {
  await call(isHookBroken ? "missing" : "look", { n: 1 });
  return "Notes.";
}

record(
  "retry",
  {
    agent: { beforeTurn, afterTurn() {} },
    config: { rolloverEvents: 60 },
    model: [call("pay"), DENIED, call("pay"), { text: "It is pa", stop: "max_tokens" }, "Done."],
  },
  async ({ chat }) => {
    const turn = await chat.send("Pay");
    for (const reason of ["hook_failed", "model_failed", "output_limit"]) {
      expect((await turnError(turn.answer())).reason).toBe(reason);
      isHookBroken = false;
      await turn.retry();
    }
    expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(["ok", "denied"]);
    await chat.end();
  },
);

record("retry-run", { model: [DENIED, call("pay"), DENIED, call("pay"), "Done."] }, async (stage) => {
  const runs = ["failed", "retried"].map((id) => stage.client.conversation("agent", id));
  for (const id of ["failed", "retried"]) await turnError(stage.client.run("agent", "Pay", { id }));
  await runs[1]!.turn("run").retry();
  const ends = await Promise.all(runs.map(({ workflowId }) => endOf(stage, workflowId)));
  expect(ends.map(({ status }) => status)).toEqual(["FAILED", "COMPLETED"]);
  return runs;
});

record("retry-scheduled", { model: [call("look"), DENIED, "Done."] }, async (stage) => {
  await stage.worker.shutdown();
  const { workflowId } = await (await morningOn(stage, stage.defer, { agent: { tools } })).run();
  await stage.client.conversationOf(workflowId).turn("run").retry();
  expect((await endOf(stage, workflowId)).status).toBe("COMPLETED");
  return [{ workflowId }];
});

record("retry-undelivered", { model: ["Done."] }, async (stage) => {
  await stage.worker.shutdown();
  let tries = 0;
  const onResult = () => (++tries === 1 ? Promise.reject(new Error("The mail server is down.")) : undefined);
  const schedule = { onResult, resultRetry: { attempts: 1 } };
  const { workflowId } = await (await morningOn(stage, stage.defer, { schedule })).run();
  await stage.client.conversationOf(workflowId).turn("run").retry();
  expect((await endOf(stage, workflowId)).status).toBe("COMPLETED");
  return [{ workflowId }];
});

record("late-while-delivering", { model: [{ calls: [{ tool: "publish" }] }, DENIED] }, async (stage) => {
  await stage.worker.shutdown();
  const { workflowId } = await settleWhileDelivering(stage, stage.defer);
  await endOf(stage, workflowId);
  return [{ workflowId }];
});
