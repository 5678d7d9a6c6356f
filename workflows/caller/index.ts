// `outlast/workflow`. This folder is bundled into users' own workflows, with their version of Temporal's SDK. So it uses
// only what every 1.x has, and imports from the rest of Outlast only types and files that import nothing.
export type { CallContext } from "../../core/define/foreign-tool.ts";
export type { Answer, AnswerOf } from "../../core/views/answer.ts";
export { AgentFailure, type AgentFailureReason } from "./failure.ts";
export { type RunAgent, type RunAgentOptions, runAgent } from "./run-agent.ts";
