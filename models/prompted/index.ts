export { correctPlainTextCalls } from "./plain-text-calls.ts";
export { withPromptedTools } from "./prompted-tools.ts";
