import { bedrock, defineConfig } from "outlast";

const tool = { description: "Names its worker.", input: { type: "object" }, effect: "read", run: () => process.pid };

export default defineConfig({
  agents: {
    agent: {
      model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
      tools: {
        gated: { ...tool, needsApproval: true },
        cached: { ...tool, cache: "1h" },
        limited: { ...tool, rateLimit: { calls: 3, per: "1h" } },
      },
    },
  },
});
