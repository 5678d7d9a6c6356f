import { askUserTool, bedrock, defineConfig, defineTool } from "outlast";
import { z } from "zod";

export function configFor(env) {
  const refund = defineTool({
    description: "Refunds an order.",
    input: z.object({ order: z.string(), amount: z.number() }),
    effect: "once",
    needsApproval: true,
    async run({ order }) {
      if (env.POINTS_URL) await fetch(`${env.POINTS_URL}/${order}`);
      return { refunded: order };
    },
  });
  const model = bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {
    endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME,
    retry: { delay: "10ms" },
  });
  return defineConfig({ idleRollover: "0s", agents: { agent: { model, tools: { refund, ask: askUserTool() } } } });
}

export default configFor(process.env);
