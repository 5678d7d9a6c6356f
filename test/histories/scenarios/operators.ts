import { agentTool } from "outlast";
import { endOf, morningOn } from "../../schedules/support.ts";
import { next } from "../../support/events.ts";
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
