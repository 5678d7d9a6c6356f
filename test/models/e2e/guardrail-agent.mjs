import { bedrock, defineConfig } from "outlast";

const model = bedrock("us.amazon.nova-pro-v1:0", { guardrail: { id: "abc123", version: "1" } });
const whois = { description: "Names the owner.", input: { type: "object" }, effect: "read", run: () => "Alice" };

export default defineConfig({ agents: { agent: { model, tools: { whois } } } });
