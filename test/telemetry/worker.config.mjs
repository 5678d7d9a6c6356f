import { log } from "@temporalio/activity";
import { bedrock, defineConfig } from "outlast";

const tool = { description: "A tool.", input: { type: "object" }, effect: "read", run: () => "SECRET" };
const HOSTILE = 'one\n{"level":"forged"}\r\u001b[2J\u009b\u2028\ud800';

export default defineConfig({
  agents: {
    agent: {
      model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {
        price: { input: 3, output: 15 },
        retry: { delay: "10ms" },
      }),
      tools: {
        cached: { ...tool, cache: "1h", input: { type: "object", properties: { n: { type: "number" } } } },
        gated: { ...tool, needsApproval: true, run: () => log.info(HOSTILE, { level: "forged", own: 1 }) },
        pay: {
          ...tool,
          effect: "once",
          run() {
            throw Object.assign(new TypeError("No card for SECRET.\n    at SECRET (here:1:1)"), { code: "E_CARD" });
          },
        },
      },
    },
  },
});
