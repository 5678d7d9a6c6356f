import { bedrock, commandTool, defineConfig } from "outlast";

export function configFor(env) {
  const isolation = { bwrap: env.BWRAP };
  const input = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  const tool = { description: "Runs a program.", input, isolation };

  return defineConfig({
    agents: {
      agent: {
        model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {
          endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME,
        }),
        tools: {
          echo: commandTool({ ...tool, effect: "read", command: ({ text }) => ["printf", "%s", text] }),
          sleep: commandTool({
            ...tool,
            effect: "once",
            heartbeatTimeout: "3s",
            command: ({ text }) => ["sleep", text],
          }),
        },
      },
    },
  });
}

export default configFor(process.env);
