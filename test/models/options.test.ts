import { expect, test } from "vitest";
import { bedrock } from "../../core/define/bedrock.ts";
import type { Generate, Model } from "../../core/define/model.ts";
import { parseModel } from "../../core/define/model-label.ts";
import { openaiCompatible } from "../../core/define/openai-compatible.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { describeModel, openModel } from "../../models/index.ts";
import { ask, CLAUDE, LLAMA, tool } from "./support.ts";

const baseURL = "http://127.0.0.1:8080/v1";

test.each<[string, () => Model]>([
  ["model's id", () => bedrock("")],
  ['unknown option "regoin"', () => bedrock(CLAUDE, { regoin: "x" } as any)],
  ["endpoint: expected an http", () => bedrock(CLAUDE, { endpoint: "localhost:9" })],
  ["temperature", () => bedrock(CLAUDE, { temperature: 1.5 })],
  ["guardrail.version", () => bedrock(CLAUDE, { guardrail: { id: "a", version: 1 as any } })],
  ['unknown option "tool"', () => bedrock(CLAUDE, { profile: { tool: "none" } as any })],
  ["over half of the context window", () => bedrock(CLAUDE, { contextWindow: 8000, maxTokens: 6000 })],
  ["above the reasoning budget", () => bedrock(CLAUDE, { reasoning: "high", maxTokens: 2000 })],
  ["no temperature while it reasons", () => bedrock(CLAUDE, { reasoning: "low", temperature: 0 })],
  ["no known reasoning setting", () => bedrock(LLAMA, { reasoning: "low" })],
  ["no reasoning budget", () => bedrock("us.anthropic.claude-sonnet-5", { reasoning: { budgetTokens: 2000 } })],
  ["baseURL: expected an http", () => (openaiCompatible as any)("m")],
  ["no user or password", () => openaiCompatible("m", { baseURL: "http://me:secret@127.0.0.1/v1" })],
  ["apiKey: expected printable", () => openaiCompatible("m", { baseURL, apiKey: "secret\nmore" })],
  ["Outlast itself sets", () => openaiCompatible("m", { baseURL, requestFields: { stream: false } })],
  ["no known provider", () => ({ provider: "acme", id: "m", options: {} })],
  ["bedrock:<id> or openai:<id>", () => parseModel("gpt-4o", {})],
  ["OPENAI_BASE_URL", () => parseModel("openai:m", {})],
])("a mistake says: %s", (message, make) => {
  expect(() => describeModel(make())).toThrow(message);
  expect(() => describeModel(make())).not.toThrow("secret");
});

test.each([
  [bedrock(CLAUDE), 200_000, 8192],
  [bedrock(CLAUDE, { reasoning: "high" }), 200_000, 24_576],
  [bedrock(CLAUDE, { contextWindow: 2000 }), 2000, 500],
  [bedrock("arn:aws:bedrock:us-east-1:000000000000:inference-profile/us.amazon.nova-pro-v1:0"), 300_000, 4096],
  [bedrock("acme.new-model"), 128_000, 4096],
  [openaiCompatible("m", { baseURL: "http://127.0.0.1:11434/v1" }), 4096, 1024],
  [openaiCompatible("m", { baseURL, maxTokens: 100 }), 32_768, 100],
])("the limits of $id", (model, contextWindow, maxTokens) => {
  expect(describeModel(model)).toEqual({ label: `${model.provider}:${model.id}`, contextWindow, maxTokens });
});

test("a label keeps the colons in its id", () => {
  expect(parseModel(`bedrock:${CLAUDE}`, {})).toEqual(bedrock(CLAUDE));
  expect(parseModel("openai:qwen3:8b", { OPENAI_BASE_URL: baseURL })).toEqual(
    openaiCompatible("qwen3:8b", { baseURL }),
  );
  expect(parseModel("openai:o3", { OPENAI_API_KEY: "k" }).options).toEqual({
    baseURL: "https://api.openai.com/v1",
    apiKey: "k",
  });
});

test("a descriptor is opened once", async () => {
  const model = openaiCompatible("m", { baseURL });
  expect(await openModel(model)).toBe(await openModel(model));
});

test("a model's own generate is used as it is, or with prompted tools", async () => {
  const text = '```tool_call\n{"name":"pay","arguments":{}}\n```';
  const generate: Generate = async () => ({ parts: [{ type: "text", text }], stop: "end", usage: NO_USAGE });
  const [own, prompt] = [{ provider: "acme", id: "m", generate }, { tools: [tool("pay")] }];
  expect((await ask({ ...own, options: {} }, prompt)).parts).toEqual([{ type: "text", text }]);
  expect((await ask({ ...own, options: { toolCalling: "prompt" } }, prompt)).parts).toMatchObject([{ tool: "pay" }]);
});
