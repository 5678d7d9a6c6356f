import { expect, test } from "vitest";
import { assistant, cachePoint, NOVA, result, start, tool, toolConfig, use, user } from "./bedrock-client.ts";

const LLAMA = "us.meta.llama4-scout-17b-instruct-v1:0";
const SONNET_5 = "us.anthropic.claude-sonnet-5";
const R1 = "us.deepseek.r1-v1:0";
const TITAN = "amazon.titan-text-express-v1";
const QWEN = "qwen.qwen3-32b-v1:0";

const hi = user("Hi");
const said = (...messages: object[]) => ({ messages });
const withTools = (...messages: object[]) => ({ toolConfig, messages });
const round = (...content: unknown[]) => withTools(hi, assistant(use("a")), user(...content));
const tools = (...list: object[]) => ({ toolConfig: { tools: list } });
const schema = (json: unknown, more = {}) => tools(tool({ inputSchema: { json }, ...more }));
const strict = (a: object) =>
  schema({ type: "object", properties: { a }, additionalProperties: false }, { strict: true });
const choosing = (toolChoice: object) => ({ toolConfig: { ...toolConfig, toolChoice } });
const thought = (signature?: string) => ({ reasoningContent: { reasoningText: { text: "Hm.", signature } } });
const thinking = { additionalModelRequestFields: { thinking: { type: "enabled", budget_tokens: 1024 } } };
const output = (text: string) => ({
  outputConfig: { textFormat: { type: "json_schema", structure: { jsonSchema: { name: "x", schema: text } } } },
});
const times = <T>(length: number, make: (n: number) => T) => Array.from({ length }, (_, n) => make(n));
const document = (name: string, size = 1) => ({
  document: { format: "pdf", name, source: { bytes: Buffer.alloc(size) } },
});

function image({ width = 1, size = 16, format = "gif" } = {}) {
  const bytes = Buffer.alloc(size).fill("GIF89a", 0, 6);
  bytes.writeUInt16LE(width, 6);
  return { image: { format, source: { bytes } } };
}

test.each<[string, object]>([
  ["must start with a user message", { modelId: NOVA, ...said(assistant("Hi"), hi) }],
  ["Message object at messages.0 is empty", said(user())],
  ["at messages.0.content.1 is blank", said(user("Hi", ""))],
  ["must contain non-whitespace text", said(user(" \n"))],
  ["must set one of the following keys", said(user({}))],
  ["1 validation error detected: Value '' at 'system.1.member.text'", { system: [{ text: "" }] }],
  ["doesn't support system messages", { modelId: TITAN, system: [{ text: "Be brief." }] }],
  ["errors: messages: final assistant content cannot end with trailing whitespace", said(hi, assistant("So "))],
  ["does not support assistant message prefill", { modelId: SONNET_5, ...said(hi, assistant("So")) }],
  ["does not support assistant message prefill", { modelId: SONNET_5, ...said(hi, assistant(thought("x")), hi) }],

  ["messages.2.content for the following Ids: b", withTools(hi, assistant(use("a"), use("b")), user(result("a")))],
  ["messages.2.content for the following Ids: a", withTools(hi, assistant(use("a")))],
  ["messages.2.content for the following Ids: a", round(result("b"))],
  ["exceeds the number of toolUse blocks", round(result("a"), result("b"))],
  ["toolResult blocks at messages.2.content contain duplicate Ids: a", round(result("a"), result("a"))],
  ["toolUse blocks at messages.1.content contain duplicate Ids: a", withTools(hi, assistant(use("a"), use("a")))],
  ["Did not find 1 `tool_result` block(s)", round("First", result("a"))],
  ["User messages cannot contain tool uses", withTools(user(use("a")))],
  ["Assistant messages cannot contain tool results", withTools(hi, assistant(result("a")))],
  ["toolConfig field must be defined", said(hi, assistant(use("a")), user(result("a")))],
  ["Value at 'toolConfig.tools' failed to satisfy constraint: Member must have length greater", tools()],
  ["2 validation errors detected: Value '' at 'toolConfig.tools.1.member.toolSpec.name'", tools(tool({ name: "" }))],
  ["less than or equal to 64", tools(tool({ name: "a".repeat(65) }))],
  ["regular expression pattern: [a-zA-Z0-9_-]+", withTools(hi, assistant(use("a", { name: "a b" })))],
  ["pattern: [a-zA-Z0-9_.:-]+", withTools(hi, assistant(use("a/b")))],
  ["The tool look is already defined at toolConfig.tools.1.", tools(tool(), tool())],
  ["toolSpec.description' failed", tools(tool({ description: "" }))],
  ["must be one of the following: object", schema({ type: "string" })],
  ["oneOf, allOf, or anyOf at the top level", schema({ type: "object", anyOf: [] })],
  ["toolConfig.tools.0.toolSpec.inputSchema.json is invalid", schema("{}")],
  ["messages.1.content.0.toolUse.input is invalid", withTools(hi, assistant(use("a", { input: "x" })))],
  ["toolResult.content.0.json is invalid", round(result("a", { content: [{ json: [1] }] }))],
  ["cannot be empty when status value is error", round(result("a", { content: [], status: "error" }))],
  ["messages.2.content.0 is blank", round(result("a", { content: [{ text: "" }] }))],
  ["support the status field", { modelId: "us.writer.palmyra-x5-v1:0", ...round(result("a", { status: "success" })) }],
  ["and tool result blocks cannot be provided", { modelId: LLAMA, ...round(result("a"), "And") }],
  ["and tool result blocks cannot", { modelId: LLAMA, ...withTools(hi, assistant(use("a")), user(result("a")), hi) }],
  ["and tool use blocks", { modelId: "meta.llama3-1-8b-instruct-v1:0", ...withTools(hi, assistant("So", use("a"))) }],
  ["This model doesn't support tool use.", { modelId: R1, toolConfig }],
  ["toolConfig.toolChoice.any field", { modelId: LLAMA, ...choosing({ any: {} }) }],
  [
    "toolChoice.tool field",
    { modelId: "mistral.mistral-large-3-675b-instruct", ...choosing({ tool: { name: "look" } }) },
  ],
  ["is not defined in toolConfig.tools", choosing({ tool: { name: "other" } })],

  ["Thinking may not be enabled", { ...thinking, ...choosing({ any: {} }) }],
  ["Expected `thinking` or `redacted_thinking`", { ...thinking, ...round(result("a")) }],
  ["signature: Field required", said(hi, assistant(thought(), "So"), hi)],
  ["reasoningText.signature field", { modelId: QWEN, ...said(hi, assistant(thought(""), "So"), hi) }],
  ["cannot contain reasoning content", { modelId: R1, ...said(hi, assistant(thought(), "So"), hi) }],
  ["cannot both be specified", { inferenceConfig: { temperature: 0, topP: 1 } }],
  ["`temperature` is deprecated", { modelId: "global.anthropic.claude-opus-4-7", inferenceConfig: { temperature: 0 } }],
  ["support the temperature field", { modelId: "xai.grok-4", inferenceConfig: { temperature: 0 } }],
  ["must have value less than or equal to 1", { inferenceConfig: { temperature: 1.5 } }],
  ["must have value greater than or equal to 1", { inferenceConfig: { maxTokens: 0 } }],
  ["less than or equal to 2500", { inferenceConfig: { stopSequences: times(2501, String) } }],
  ["exceeds the model limit of 10000", { modelId: NOVA, inferenceConfig: { maxTokens: 10_001 } }],

  ["Only user messages", said(hi, assistant(image()), hi)],
  ["more than 20 images", said(user(...times(21, () => image())))],
  ["3.75 MB", said(user(image({ size: 3.75 * 2 ** 20 + 1 })))],
  ["8000 pixels", said(user(image({ width: 8001 })))],
  ["are not png", said(user(image({ format: "png" })))],
  ["enum value set: [png, jpeg, gif, webp]", said(user(image({ format: "bmp" })))],
  ["support the image content block", { modelId: R1, ...said(user(image())) }],
  ["A text block must be included", said(user(document("a")))],
  ["duplicate document names", said(user("Hi", document("a"), document("a")))],
  ["more than 5 documents", said(user("Hi", ...times(6, (n) => document(`d${n}`))))],
  ["4.5 MB", said(user("Hi", document("a", 4.5 * 2 ** 20 + 1)))],
  ["file name can only contain", said(user("Hi", document("a.pdf")))],
  ["'requestMetadata' failed", { requestMetadata: {} }],
  ["less than or equal to 16", { requestMetadata: Object.fromEntries(times(17, (n) => [n, "x"])) }],
  ["at 'requestMetadata.a'", { requestMetadata: { a: "é" } }],
  ["must have keys", { requestMetadata: { é: "a" } }],
  ["guardrailVersion' failed", { guardrailConfig: { guardrailIdentifier: "abc", guardrailVersion: "v1" } }],
  ["model identifier is invalid", { modelId: "nonsense" }],
  ["on-demand throughput isn't supported", { modelId: "anthropic.claude-sonnet-5" }],

  ["Found 5.", said(user(...times(5, () => ["Hi", cachePoint]).flat()))],
  ["nothing available to cache", said(user(cachePoint, "Hi"))],
  ["nothing available to cache", said(user("Hi", document("a"), cachePoint))],
  ["after reasoning block", said(hi, assistant(thought("x"), cachePoint, "So"), hi)],
  ["extraneous key [cachePoint]", { modelId: NOVA, ...tools(tool(), cachePoint) }],
  ["extraneous key [cachePoint]", { modelId: NOVA, ...round(result("a"), cachePoint) }],
  ["must not come after", said(user("a", cachePoint, "b", { cachePoint: { type: "default", ttl: "1h" } }))],

  ["support the outputConfig field", { modelId: SONNET_5, ...output("{}") }],
  ["support the strict field", { modelId: "mistral.devstral-2-123b", ...strict({}) }],
  ["is not valid JSON", output("{oops")],
  ["'additionalProperties' must be explicitly set", output('{"type":"object"}')],
  ["property 'minimum' is not supported", strict({ anyOf: [{ type: "number", minimum: 1 }] })],
  ["'minItems' values other than 0 or 1", strict({ type: "array", minItems: 2 })],
  [
    "Too many strict tools",
    tools(...times(21, (n) => ({ toolSpec: { ...(strict({}).toolConfig.tools[0] as any).toolSpec, name: `t${n}` } }))),
  ],
])("refuses with: %s", async (text, input) => {
  const { mock, converse } = await start([]);
  const message = expect.stringContaining(text);
  await expect(converse(input)).rejects.toMatchObject({ name: "ValidationException", message });
  expect([mock.refusals, mock.requests]).toMatchObject([[{ message }], []]);
});

test.each<[string, object]>([
  ["two user turns", said(hi, hi)],
  ["text after results, from Claude", round(result("a"), "And")],
  ["text after results, from Nova", { modelId: NOVA, ...round(result("a"), "And") }],
  ["tools, from Gemma 3", { modelId: "google.gemma-3-27b-it", toolConfig }],
  ["a root anyOf, from Nova", { modelId: NOVA, ...schema({ type: "object", anyOf: [] }) }],
  [
    "a strict property named minimum",
    strict({ type: "object", properties: { minimum: {} }, additionalProperties: false }),
  ],
  ["20 images of 8000 pixels", said(user(...times(20, () => image({ width: 8000 }))))],
  ["unsigned reasoning, from Qwen", { modelId: QWEN, ...said(hi, assistant(thought(), "So"), hi) }],
  [
    "thinking only at the start of a run of calls",
    {
      ...thinking,
      ...withTools(hi, assistant(thought("x"), use("a")), user(result("a")), assistant(use("b")), user(result("b"))),
    },
  ],
])("accepts %s", async (_name, input) => {
  const { converse } = await start();
  expect((await converse(input)).stopReason).toBe("end_turn");
});

test("Llama takes tools only when it does not stream", async () => {
  const { converse, stream } = await start();
  expect((await converse({ modelId: LLAMA, toolConfig })).stopReason).toBe("end_turn");
  expect((await stream({ modelId: LLAMA, toolConfig })).error.message).toMatch(/tool use in streaming mode/);
});

test("a cache point for a model with no cache is a 403", async () => {
  const { converse } = await start();
  const refused = converse({ modelId: LLAMA, ...said(user("Hi", cachePoint)) });
  await expect(refused).rejects.toMatchObject({ name: "AccessDeniedException" });
});

test("an ARN has the rules of its alias", async () => {
  const modelId = "arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/abc";
  const { converse } = await start([], { aliases: { [modelId]: R1 } });
  await expect(converse({ modelId, toolConfig })).rejects.toThrow("doesn't support tool use");
});

test("bytes that went through JSON, and a body that is not JSON, cannot be read", async () => {
  const { converse, post } = await start();
  const input = said(hi, assistant({ reasoningContent: { redactedContent: { 0: 1 } } }), hi);
  await expect(converse(input)).rejects.toMatchObject({ name: "SerializationException" });
  expect((await post(`/model/${NOVA}/converse`, "{oops")).status).toBe(400);
});
