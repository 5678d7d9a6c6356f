import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { customProvider, defaultSettingsMiddleware, wrapLanguageModel } from "ai";
import { createAnthropic as createAnthropic4 } from "anthropic-4";
import { describe, expect, onTestFinished, test } from "vitest";
import { type AiSdkLanguageModel, type AiSdkModelOptions, aiSdkModel } from "../../ai-sdk/index.ts";
import { modelLabel } from "../../core/define/model.ts";
import { ask, call, expectAbort, failure, PNG, startMock, step, textOf, tool, user } from "../models/support.ts";
import { failing, type Play, type Service, startService } from "./services.ts";

type Settings = { baseURL: string; apiKey: string };
const THINKING = { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 1024 } } } };
const PROVIDERS = {
  Anthropic: ["anthropic", (at) => createAnthropic(at)("claude-sonnet-4-5"), "claude-signature"],
  "Anthropic for ai 7": ["anthropic", (at) => createAnthropic4(at)("claude-sonnet-4-5"), "claude-signature"],
  "OpenAI Responses": ["openai", (at) => createOpenAI(at)("gpt-5"), "gpt-signature"],
  Google: ["google", (at) => createGoogleGenerativeAI(at)("gemini-3-pro-preview"), "gemini-signature"],
} satisfies Record<string, [Service, (at: Settings) => AiSdkLanguageModel, string]>;
type Name = keyof typeof PROVIDERS;

const CITY = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const tools = [tool("weather", { anyOf: [CITY] })];
const USAGE = { inputTokens: 10, outputTokens: 25, cacheReadTokens: 90, cacheWriteTokens: 0 };

async function on(name: Name, script: Play[], options: AiSdkModelOptions = THINKING) {
  const [kind, create] = PROVIDERS[name];
  const service = await startService(kind, ...script);
  onTestFinished(() => {
    service.close();
    expect(service.refusals).toEqual([]);
  });
  const sent = () => JSON.stringify(service.bodies.at(-1));
  return { ...service, sent, model: aiSdkModel(create(service.settings), options) };
}

/** A provider of the oldest specification that plays these parts. */
function playing(...parts: object[]): AiSdkLanguageModel {
  const doStream = async () => ({ stream: ReadableStream.from(parts) });
  return { specificationVersion: "v2", provider: "acme", modelId: "small", doStream };
}

describe.each(Object.keys(PROVIDERS) as Name[])("%s", (name) => {
  test("streams, counts each token once, and gets its own signed reasoning back", async () => {
    const { model, sent } = await on(name, [{ call: "weather" }, { text: "Cold." }]);
    const first = await ask(model, { tools, toolChoice: "required" });
    expect(first).toMatchObject({ stop: "end", usage: USAGE, streamed: { reasoning: "Hm." } });
    expect(first.parts.at(-1)).toMatchObject({ tool: "weather", arguments: '{"city":"Oslo"}' });

    const messages = [user("Hello"), ...step(modelLabel(model), first.parts)];
    const second = await ask(model, { tools, messages, output: CITY });
    expect([textOf(second), second.streamed.text, second.warnings]).toEqual(["Cold.", "Cold.", undefined]);
    expect(sent()).toContain(PROVIDERS[name][2]);
  });

  test("goes on from another model's call, and gets none of its metadata", async () => {
    const { model, sent } = await on(name, [{ text: "Cold." }]);
    const fields = { signature: "other", thoughtSignature: "other", itemId: "other" };
    const opaque = { anthropic: fields, google: fields, openai: fields };
    const parts = [
      { type: "reasoning" as const, text: "other", opaque },
      { ...call("weather", "other"), opaque },
    ];
    await ask(model, { tools, messages: [user("Hello"), ...step("acme:small", parts)] });
    expect(sent()).not.toContain('"other"');
  });

  test("is sent files and an output schema", async () => {
    const { model, sent } = await on(name, [{ text: "{}" }]);
    const file = (mediaType: "image/png" | "application/pdf" | "text/csv", data: Buffer) =>
      ({ type: "file", name: "file", mediaType, data }) as const;
    const pdf = Buffer.from("%PDF-1.4");
    const parts = [file("image/png", PNG), file("application/pdf", pdf), file("text/csv", Buffer.from("a,b"))];
    await ask(model, { messages: [{ role: "user", parts }], output: CITY });
    for (const text of [PNG.toString("base64"), pdf.toString("base64"), "a,b"]) expect(sent()).toContain(text);
    expect(sent()).toMatch(/"json_schema"|"response(Json)?Schema"/);
  });

  test.each<[Play, object]>([
    [{ text: "Co", cut: true }, { kind: "unavailable" }],
    [failing(429, "Too many tokens.", { "retry-after": "7" }), { kind: "throttled", retryAfterMs: 7000 }],
    [failing(529, "Overloaded"), { kind: "unavailable" }],
    [failing(400, "prompt is too long: 210000 tokens"), { kind: "overflow" }],
    [failing(401, "Wrong key sk-abcdefgh1234"), { kind: "auth", message: expect.stringContaining("key [hidden]") }],
  ])("fails in one request on %j", async (play, expected) => {
    const { model, bodies } = await on(name, [play]);
    expect(await failure(ask(model))).toMatchObject(expected);
    expect(bodies).toHaveLength(1);
  });
});

test("Claude gets three cache points however long the conversation is, and none with cache: false", async () => {
  const steps = [..."abcdef"].flatMap((prefix) => step("acme:small", [call("weather")], prefix));
  for (const cache of [true, false]) {
    const { model, sent } = await on("Anthropic", [{ text: "Cold." }], { cache });
    await ask(model, { tools, messages: [user("Hello"), ...steps] });
    expect(sent().split('"cache_control"')).toHaveLength(cache ? 4 : 1);
  }
});

test("a refused request is sent again in a plainer form", async () => {
  const { model, sent } = await on("Anthropic", [failing(400, "cache_control: Extra inputs"), { text: "Hi." }]);
  expect((await ask(model)).warnings).toEqual([expect.stringContaining("prompts are not cached")]);
  expect(sent()).not.toContain("cache_control");
});

test("OpenAI's chat protocol makes calls, and an abort closes its request", async () => {
  const chat = (url: string) => aiSdkModel(createOpenAI({ baseURL: `${url}/v1`, apiKey: "test" }).chat("gpt-4o"));
  const mock = await startMock([{ calls: [{ tool: "weather", input: { city: "Oslo" } }] }, "Cold."]);
  const model = chat(mock.url);
  const { parts } = await ask(model, { tools });
  const second = await ask(model, { tools, messages: [user("Hello"), ...step(modelLabel(model), parts)] });
  expect([textOf(second), mock.refusals]).toEqual(["Cold.", []]);

  const silent = await startMock(() => new Promise<never>(() => {}));
  await expectAbort({ mock: silent, model: chat(silent.url) });
});

test("middleware runs, and an id names a model of the default provider", async () => {
  const { settings, bodies } = await on("Anthropic", [{ text: "Hi." }]);
  const middleware = defaultSettingsMiddleware({ settings: { topK: 3 } });
  const fast = wrapLanguageModel({ model: createAnthropic(settings)("claude-sonnet-4-5"), middleware });
  globalThis.AI_SDK_DEFAULT_PROVIDER = customProvider({ languageModels: { fast } });
  onTestFinished(() => {
    globalThis.AI_SDK_DEFAULT_PROVIDER = undefined;
  });
  await ask(aiSdkModel("fast", { callSettings: { stopSequences: ["END"] } }));
  expect(bodies[0]).toMatchObject({ top_k: 3, stop_sequences: ["END"] });
  expect(await failure(ask(aiSdkModel("slow")))).toMatchObject({ kind: "auth" });
});

test("a call that the provider ran is not run again, and one that was cut off is flagged", async () => {
  const usage = { inputTokens: 100, cachedInputTokens: 90, outputTokens: 5, reasoningTokens: 20, totalTokens: 125 };
  const source = playing(
    { type: "tool-call", toolCallId: "1", toolName: "weather", input: "{}", providerExecuted: true },
    { type: "tool-input-start", id: "2", toolName: "weather" },
    { type: "finish", finishReason: "length", usage },
  );
  expect(await ask(aiSdkModel(source), { tools })).toMatchObject({
    parts: [{ providerId: "2", cutOff: true }],
    stop: "length",
    usage: USAGE,
    warnings: [expect.stringContaining("ran its own tool weather")],
  });
});

test.each([
  [{ type: "error", error: { type: "overloaded_error", message: "Overloaded" } }, "unavailable"],
  [{ type: "error", error: { type: "error", error: { code: "rate_limit_exceeded", message: "Slow." } } }, "throttled"],
  [{ type: "error", error: { statusCode: 500, responseBody: '{"type":"rate_limit_error"}' } }, "throttled"],
  [{ type: "finish", finishReason: { unified: "error", raw: "MALFORMED_FUNCTION_CALL" } }, "malformed"],
  [{ type: "finish", finishReason: "unknown" }, "unavailable"],
])("a stream that ends in %j is %s", async (part, kind) => {
  expect(await failure(ask(aiSdkModel(playing(part))))).toMatchObject({ kind });
});

test("options are checked, and those of every model are taken", () => {
  expect(aiSdkModel(playing(), { quota: { requestsPerMinute: 10 } }).options.quota).toEqual({ requestsPerMinute: 10 });
  expect(() => aiSdkModel(createAnthropic() as never)).toThrow("expected a language model");
  expect(() => aiSdkModel({ ...playing(), specificationVersion: "v1" as never })).toThrow("v2, v3 or v4");
  expect(() => aiSdkModel(playing(), { maxRetries: 2 } as never)).toThrow('unknown option "maxRetries"');
});
