export * from "../evals/index.ts";
export { type DevServer, type DevServerOptions, startDevServer } from "./dev-server.ts";
export { ScriptError } from "./kit/script-player.ts";
export { testAgent } from "./kit/test-agent.ts";
export type { AgentTest, Script, ScriptedCall, ScriptedReply, TestAgentOptions, Verdict } from "./kit/types.ts";
export { startMockModel } from "./mock/server.ts";
export type * from "./mock/types.ts";
