import { bedrock, defineConfig } from "outlast";

const { SERVER_URL, BROKEN_URL } = process.env;

export default defineConfig({
  credentials: () => "MARKER-of-credentials",
  audit: { arguments: true },
  agents: {
    agent: {
      model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
      mcp: {
        echoes: {
          url: SERVER_URL,
          auth: "actor",
          headers: { "x-api-key": "MARKER-of-the-header" },
          hide: ["misspelt"],
          only: ["result", "error", "thrown", "progress", "gateway", "renewed"],
          defaults: { repeatable: true, retry: { delay: "10ms" } },
        },
        broken: { url: `${BROKEN_URL}?key=MARKER-of-the-url`, auth: "actor" },
        exits: {
          command: process.execPath,
          args: ["-e", "console.error(process.env.API_KEY)"],
          env: { API_KEY: "MARKER-of-the-environment" },
        },
      },
      beforeTurn: async (context) => JSON.stringify([context, await context.call("echoes/result")]),
      afterTurn: ({ call }) => call("echoes/error"),
    },
  },
});
