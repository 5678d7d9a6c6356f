import { bedrock, defineConfig, defineTool } from "outlast";
import { z } from "zod";

const refund = defineTool({
  description: "Refunds an order.",
  input: z.object({ order: z.string() }),
  effect: "once",
  needsApproval: true,
  run: ({ order }) => `Refunded ${order}.`,
});

export default defineConfig({
  agents: { agent: { model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"), tools: { refund } } },
});
