import { randomUUID } from "node:crypto";
import { bedrock, codeTool, defineConfig, defineTool } from "outlast";
import { type MockReply, type MockRequest, startMockModel } from "outlast/testing";
import { createWorker } from "outlast/worker";
import { z } from "zod";
import { now } from "../clock.ts";
import type { Figure } from "../figures.ts";
import { withStage } from "../stage.ts";
import { MODEL } from "../task.ts";

const CALLS = 200;
const TASK_QUEUE = "scripts";

const order = defineTool({
  description: "Look up order n.",
  input: z.object({ n: z.number() }),
  output: z.object({ n: z.number(), total: z.number(), address: z.string() }),
  effect: "read",
  run: ({ n }) => ({ n, total: n * 3, address: `${n} Station Road, `.padEnd(160, "lorem ipsum ") }),
});

const inReplies =
  (each: number) =>
  (step: number): MockReply => {
    const calls = Array.from({ length: each }, (_, index) => ({ tool: "order", input: { n: step * each + index } }));
    return step * each < CALLS ? { calls } : "Done.";
  };

const inScript =
  (code: string) =>
  (step: number): MockReply =>
    step === 0 ? { calls: [{ tool: "run_code", input: { code } }] } : "Done.";

/** Each way to add up the orders, as the agent that is asked and what its model replies at each step. */
const WAYS: Record<string, { agent: "plain" | "coding"; reply(step: number): MockReply }> = {
  "a call a reply": { agent: "plain", reply: inReplies(1) },
  "20 calls a reply": { agent: "plain", reply: inReplies(20) },
  "a script's loop": {
    agent: "coding",
    reply: inScript(
      `let sum = 0; for (let n = 0; n < ${CALLS}; n++) sum += (await tools.order({ n })).total; return sum;`,
    ),
  },
  "a script's Promise.all": {
    agent: "coding",
    reply: inScript(`const all = await Promise.all(Array.from({ length: ${CALLS} }, (_, n) => tools.order({ n })));
      return all.reduce((sum, { total }) => sum + total, 0);`),
  },
};

/** The mock model answers at once, so the times leave out what a real model takes for each request. */
export function scripts(): Promise<Figure[]> {
  return withStage({}, async (stage) => {
    const reply = ({ text, step }: MockRequest): MockReply => WAYS[text]?.reply(step) ?? "Ready.";
    const mock = await startMockModel(reply, { record: false });
    const credentials = { accessKeyId: "mock", secretAccessKey: "mock" };
    const model = bedrock(MODEL, { endpoint: mock.url, region: "us-east-1", credentials });
    const plain = { model, tools: { order }, limits: { steps: CALLS + 1 } };
    const config = defineConfig({ agents: { plain, coding: { model, tools: { order, run_code: codeTool() } } } });
    const settings = { address: stage.address, namespace: "default", storage: "", redisUrl: "" };
    const worker = await createWorker({ ...settings, config, taskQueue: TASK_QUEUE });
    void worker.run();
    try {
      const client = await stage.clientFor(TASK_QUEUE);
      await client.conversation("plain", randomUUID()).ask("Hello");
      const figures: Figure[] = [];
      const tokens: number[] = [];
      for (const [contender, { agent }] of Object.entries(WAYS)) {
        const [chat, start] = [client.conversation(agent, randomUUID()), now()];
        const { steps, usage, calls } = await chat.ask(contender);
        const seconds = (now() - start) / 1000;
        const made = calls.filter(({ tool, status }) => tool === "order" && status === "ok").length;
        if (made !== CALLS) throw new Error(`With ${contender}, ${made} of ${CALLS} calls succeeded.`);
        const bytes = (await stage.runSizes(chat.workflowId)).reduce((sum, size) => sum + size);
        const used = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens + usage.outputTokens;
        tokens.push(used);
        figures.push(
          { name: "Model requests", contender, value: steps, unit: "" },
          { name: "Tokens", contender, value: used, unit: "" },
          { name: "History", contender, value: bytes / 1000, unit: "KB" },
          { name: "Time", contender, value: seconds, unit: "s" },
        );
      }
      const [single = 0, batched = 0, script = 0] = tokens;
      return [
        ...figures,
        { name: "Tokens with a call a reply, against a script", value: single / script, unit: "x", atLeast: 20 },
        { name: "Tokens with 20 calls a reply, against a script", value: batched / script, unit: "x", atLeast: 20 },
      ];
    } finally {
      await worker.shutdown();
      await mock.close();
    }
  });
}
