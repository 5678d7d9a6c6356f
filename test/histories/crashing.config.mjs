import { bedrock, defineConfig } from "outlast";

const dieIn = (stage) => void (process.env.DIES_IN === stage && process.kill(process.pid, "SIGKILL"));

const pay = {
  description: "A tool.",
  input: { type: "object" },
  effect: "once",
  heartbeatTimeout: "2s",
  check: () => dieIn("check"),
  run: () => dieIn("run"),
  reconcile: () => ({ happened: true, result: "paid" }),
};

export default defineConfig({
  agents: { agent: { model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"), tools: { pay } } },
});
