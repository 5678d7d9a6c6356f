import { bedrock, defineConfig } from "outlast";

export function configFor({ MODERN_URL, LEGACY_URL, ASKING_URL, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: endpoint }) {
  const model = bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", { endpoint });
  const tools = { held_write: { heartbeatTimeout: "2s" }, held_read: { heartbeatTimeout: "2s" } };
  const quick = { render: { heartbeatTimeout: "2s" } };
  const mcp = {
    modern: { url: MODERN_URL, tools: quick },
    legacy: { url: LEGACY_URL, tools: quick },
    held: { url: ASKING_URL, tools },
  };
  return defineConfig({ agents: { agent: { model, mcp } } });
}

export default process.env.MODERN_URL && configFor(process.env);
