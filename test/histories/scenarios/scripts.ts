import { codeTool } from "outlast";
import { expect } from "vitest";
import { refundTool } from "../../calls/support.ts";
import { next } from "../../support/events.ts";
import { record } from "../recorder.ts";

const code = `
  await Promise.all([1, 2, 3].map((amount) => tools.refund({ order_id: "A1", amount })));
  return tools.refund({ order_id: "A1", amount: 100 });`;

record("scripts", { model: [{ calls: [{ tool: "run_code", input: { code } }] }, "Refunded."] }, async (stage) => {
  const { chat } = stage;
  const refund = refundTool({ needsApproval: ({ amount }) => amount > 50 }).tool;
  await stage.worker.shutdown();
  await stage.addWorker({ agent: { tools: { refund, run_code: codeTool() } }, config: { rolloverEvents: 40 } });
  const turn = await chat.send("Refund them");
  await chat.approve((await next(turn, "request_opened")).request.id, { by: "dana" });
  expect((await turn.answer()).calls.map(({ status }) => status)).toEqual(Array(5).fill("ok"));
  await chat.end();
  return [chat];
});
