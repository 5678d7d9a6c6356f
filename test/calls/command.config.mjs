import { bedrock, commandTool, defineConfig } from "outlast";

const isolation = { bwrap: process.env.BWRAP };
const input = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
const tool = { description: "Runs a program.", input, isolation };

export default defineConfig({
  agents: {
    agent: {
      model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
      tools: {
        echo: commandTool({ ...tool, effect: "read", command: ({ text }) => ["printf", "%s", text] }),
        sleep: commandTool({ ...tool, effect: "once", heartbeatTimeout: "3s", command: ({ text }) => ["sleep", text] }),
      },
    },
  },
});
