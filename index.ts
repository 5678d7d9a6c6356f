export {
  ConfigError,
  ConversationError,
  type ConversationErrorCode,
  KeyError,
  OutlastError,
  RetryableError,
  ToolError,
  UnavailableError,
} from "./core/base/errors.ts";
export type { Json, JsonObject } from "./core/base/json.ts";
export type { RetryOptions } from "./core/base/retry.ts";
export type { Duration } from "./core/base/time.ts";
export {
  type Agent,
  type Budget,
  defineAgent,
  type Limits,
  type Models,
  type RequestContext,
  type TurnContext,
} from "./core/define/agent.ts";
export { type AgentToolOptions, agentTool } from "./core/define/agent-tool.ts";
export { type AskUserToolOptions, askUserTool } from "./core/define/ask-user-tool.ts";
export { type Attachment, attachment, type MediaType } from "./core/define/attachment.ts";
export { type BedrockOptions, type BedrockProfile, bedrock, type ReasoningEffort } from "./core/define/bedrock.ts";
export type { ChoiceContext } from "./core/define/choice.ts";
export { type CodeToolOptions, codeTool } from "./core/define/code-tool.ts";
export {
  type CommandResult,
  type CommandToolOptions,
  commandTool,
  type Isolation,
} from "./core/define/command-tool.ts";
export { type Config, defineConfig } from "./core/define/config.ts";
export {
  type ActivityToolOptions,
  activityTool,
  type CallContext,
  type WorkflowToolOptions,
  workflowTool,
} from "./core/define/foreign-tool.ts";
export { type HandoffToolOptions, handoffTool } from "./core/define/handoff-tool.ts";
export { type AfterTurnContext, CallFailedError, type HookCallOptions, type HookContext } from "./core/define/hooks.ts";
export type { Credentials, McpServer, McpServers, McpToolOptions } from "./core/define/mcp.ts";
export {
  type Generate,
  type GenerateContext,
  type Generation,
  type Model,
  ModelError,
  type ModelErrorKind,
  type ModelOptions,
  type Prompt,
  type Quota,
} from "./core/define/model.ts";
export { parseModel } from "./core/define/model-label.ts";
export type { McpOAuth } from "./core/define/oauth.ts";
export { type OpenAICompatibleOptions, type OpenAIProfile, openaiCompatible } from "./core/define/openai-compatible.ts";
export {
  type ResultContext,
  type RunResult,
  type RunSummary,
  type Schedule,
  type ScheduledRun,
  ScheduleError,
} from "./core/define/schedule.ts";
export type { Schema } from "./core/define/tool.ts";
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
  type WakeOptions,
} from "./core/define/tool.ts";
export type { EndedCall, TurnEnd, TurnEndContext } from "./core/define/turn-end.ts";
export type { Variant } from "./core/define/variants.ts";
export { type WakeToolOptions, wakeTool } from "./core/define/wake-tool.ts";
export type { CallError, CallStatus } from "./core/journal/outcome.ts";
export type { Request } from "./core/journal/request.ts";
export { TurnError, type TurnErrorReason } from "./core/journal/turn-error.ts";
export type { NotUndoneCall, NotUndoneReason, UndoneCall, UndoReport } from "./core/journal/undo.ts";
export type { Price, Usage } from "./core/journal/usage.ts";
export type { Answer, AnswerOf, UncheckedCall } from "./core/views/answer.ts";
export type { AttachmentInfo, CallReport, ConversationEvent, DurableEvent, LiveEvent } from "./core/views/events.ts";
export type { AuditOptions } from "./core/wire/audit.ts";
export { mcpServers } from "./tools/mcp/config/file.ts";
