export { correctPlainTextCalls } from "./plain-text-calls.ts";
export { withPromptedTools } from "./prompted-tools.ts";
export { renderPrompt } from "./render.ts";
