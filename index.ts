export {
  type Agent,
  type Budget,
  defineAgent,
  type Limits,
  type RequestContext,
  type TurnContext,
} from "./core/agent.ts";
export { type AgentToolOptions, agentTool } from "./core/agent-tool.ts";
export type { Answer, AnswerOf } from "./core/answer.ts";
export { type Attachment, attachment, type MediaType } from "./core/attachment.ts";
export { type BedrockOptions, type BedrockProfile, bedrock } from "./core/bedrock.ts";
export { type CommandResult, type CommandToolOptions, commandTool, type Isolation } from "./core/command-tool.ts";
export { type Config, defineConfig } from "./core/config.ts";
export type { Duration } from "./core/duration.ts";
export {
  ConfigError,
  ConversationError,
  OutlastError,
  RetryableError,
  ToolError,
  UnavailableError,
} from "./core/errors.ts";
export type { ConversationEvent, DurableEvent, LiveEvent } from "./core/events.ts";
export { type AfterTurnContext, CallFailedError, type HookContext } from "./core/hooks.ts";
export type { Json } from "./core/json.ts";
export type { Credentials, McpServer, McpServers, McpToolOptions } from "./core/mcp.ts";
export {
  type Generate,
  type Generation,
  type Model,
  ModelError,
  type ModelOptions,
  type Prompt,
} from "./core/model.ts";
export { parseModel } from "./core/model-label.ts";
export { type OpenAICompatibleOptions, type OpenAIProfile, openaiCompatible } from "./core/openai-compatible.ts";
export type { CallStatus } from "./core/outcome.ts";
export type { Request } from "./core/request.ts";
export {
  type ResultContext,
  type RunResult,
  type RunSummary,
  type Schedule,
  type ScheduledRun,
  ScheduleError,
} from "./core/schedule.ts";
export { type Actor, defineTool, type Effect, type Tool, type ToolContext } from "./core/tool.ts";
export { TurnError, type TurnErrorReason } from "./core/turn-error.ts";
export type { Price, Usage } from "./core/usage.ts";
export type { Variant } from "./core/variants.ts";
export { mcpServers } from "./tools/mcp/file.ts";
