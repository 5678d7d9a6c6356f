import { bedrock, defineConfig } from "outlast";

const oauth = { redirectUrl: "https://app.example/oauth/callback" };

export default defineConfig({
  agents: {
    agent: {
      model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
      mcp: { notes: { url: process.env.SERVER_URL, oauth } },
    },
  },
});
