export { type Attachment, attachment, type MediaType } from "./core/attachment.ts";
export { type BedrockOptions, type BedrockProfile, bedrock } from "./core/bedrock.ts";
export { type CommandResult, type CommandToolOptions, commandTool, type Isolation } from "./core/command-tool.ts";
export type { Duration } from "./core/duration.ts";
export {
  ConfigError,
  ConversationError,
  OutlastError,
  RetryableError,
  ToolError,
  UnavailableError,
} from "./core/errors.ts";
export {
  type Generate,
  type Generation,
  type Model,
  ModelError,
  type ModelOptions,
  type Prompt,
} from "./core/model.ts";
export { type OpenAICompatibleOptions, type OpenAIProfile, openaiCompatible } from "./core/openai-compatible.ts";
export { type Actor, defineTool, type Effect, type Tool, type ToolContext } from "./core/tool.ts";
export type { Price, Usage } from "./core/usage.ts";
