export {
  type Agent,
  type Budget,
  defineAgent,
  type Limits,
  type RequestContext,
  type TurnContext,
} from "./core/agent.ts";
export { type AgentToolOptions, agentTool } from "./core/agent-tool.ts";
export type { Answer, AnswerOf, UncheckedCall } from "./core/answer.ts";
export { type Attachment, attachment, type MediaType } from "./core/attachment.ts";
export type { AuditOptions } from "./core/audit.ts";
export { type BedrockOptions, type BedrockProfile, bedrock, type ReasoningEffort } from "./core/bedrock.ts";
export { type CommandResult, type CommandToolOptions, commandTool, type Isolation } from "./core/command-tool.ts";
export { type Config, defineConfig } from "./core/config.ts";
export type { Duration } from "./core/duration.ts";
export {
  ConfigError,
  ConversationError,
  type ConversationErrorCode,
  OutlastError,
  RetryableError,
  ToolError,
  UnavailableError,
} from "./core/errors.ts";
export type { AttachmentInfo, CallReport, ConversationEvent, DurableEvent, LiveEvent } from "./core/events.ts";
export { type AfterTurnContext, CallFailedError, type HookCallOptions, type HookContext } from "./core/hooks.ts";
export type { Json, JsonObject } from "./core/json.ts";
export { KeyError } from "./core/key-error.ts";
export type { Credentials, McpServer, McpServers, McpToolOptions } from "./core/mcp.ts";
export {
  type Generate,
  type GenerateContext,
  type Generation,
  type Model,
  ModelError,
  type ModelErrorKind,
  type ModelOptions,
  type Prompt,
} from "./core/model.ts";
export { parseModel } from "./core/model-label.ts";
export { type OpenAICompatibleOptions, type OpenAIProfile, openaiCompatible } from "./core/openai-compatible.ts";
export type { CallError, CallStatus } from "./core/outcome.ts";
export type { Request } from "./core/request.ts";
export type { RetryOptions } from "./core/retry.ts";
export {
  type ResultContext,
  type RunResult,
  type RunSummary,
  type Schedule,
  type ScheduledRun,
  ScheduleError,
} from "./core/schedule.ts";
export type { Schema } from "./core/schema.ts";
export {
  type Actor,
  defineTool,
  type Effect,
  type KeyContext,
  type RateLimit,
  type Reconciled,
  type Tool,
  type ToolContext,
  type ToolSet,
} from "./core/tool.ts";
export { TurnError, type TurnErrorReason } from "./core/turn-error.ts";
export type { Price, Usage } from "./core/usage.ts";
export type { Variant } from "./core/variants.ts";
export { mcpServers } from "./tools/mcp/file.ts";
