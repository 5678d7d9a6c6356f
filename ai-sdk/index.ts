export { type AiSdkLanguageModel, type AiSdkModelOptions, aiSdkModel } from "./model.ts";
export { type AiSdkTool, type AiSdkToolOptions, aiSdkTool } from "./tool.ts";
