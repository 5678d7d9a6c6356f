import type { MockFlavour } from "outlast/testing";
import { describe, expect, test } from "vitest";
import { start } from "./bedrock-client.ts";

const hi = { role: "user", content: "Hi" };
const fn = (more = {}) => ({ type: "function", function: { name: "look", parameters: { type: "object" }, ...more } });
const tools = [fn()];
const call = (id: string, args = "{}") => ({ id, type: "function", function: { name: "look", arguments: args } });
const asks = (...tool_calls: object[]) => ({ role: "assistant", content: null, tool_calls });
const answers = (id: string, content = "ok") => ({ role: "tool", tool_call_id: id, content });
const twoCalls = { reasoning: "Let me think.", calls: [{ tool: "look", input: { city: "Tokyo" } }, { tool: "look" }] };

async function startChat(...args: Parameters<typeof start>) {
  const { mock, post } = await start(...args);
  const send = (body = {}) => post("/v1/chat/completions", { model: "m", messages: [hi], ...body });
  async function whole(body = {}) {
    const response = await send(body);
    return { status: response.status, body: (await response.json()) as any };
  }
  async function stream(body = {}) {
    const text = await (await send({ stream: true, ...body })).text();
    const chunks = [...text.matchAll(/^data: (\{.*)$/gm)].map(([, json]) => JSON.parse(json!));
    const choices = chunks.flatMap((chunk) => chunk.choices ?? []);
    const joined = (field: string) => choices.map(({ delta }) => delta[field] ?? "").join("");
    const calls = choices.flatMap(({ delta }) => delta.tool_calls ?? []);
    return { text, chunks, joined, calls, finish: choices.at(-1)?.finish_reason };
  }
  return { mock, send, whole, stream };
}

test("streams text and calls in fragments, with usage only on request", async () => {
  const { stream } = await startChat(() => ({ ...twoCalls, text: "I will look." }));
  const { text, chunks, joined, calls, finish } = await stream({ tools, stream_options: { include_usage: true } });
  expect([joined("content"), finish]).toEqual(["I will look.", "tool_calls"]);
  expect(calls.map((part) => [part.index, part.function.arguments])).toEqual([
    [0, ""],
    [0, '{"city"'],
    [0, ':"Tokyo'],
    [0, '"}'],
    [1, ""],
    [1, "{}"],
  ]);
  expect(chunks.at(-1)).toMatchObject({ choices: [], usage: { total_tokens: expect.any(Number) } });
  expect(text).toMatch(/data: \[DONE\]\n\n$/);
  expect((await stream()).text).not.toContain("usage");
});

test("answers whole, counts cached tokens as input, and ends a forced call with stop", async () => {
  const usage = { inputTokens: 5, cacheReadTokens: 10, outputTokens: 2 };
  const { whole } = await startChat([{ calls: [{ tool: "look", id: "a", arguments: "{oops" }], usage }]);
  const { body } = await whole({ tools, tool_choice: { type: "function", function: { name: "look" } } });
  expect(body.choices).toEqual([{ index: 0, message: asks(call("a", "{oops")), finish_reason: "stop" }]);
  expect(body.usage).toMatchObject({ prompt_tokens: 15, total_tokens: 17 });
});

test("shows a request in the same shape as Bedrock's", async () => {
  const { mock, whole } = await startChat();
  const parts = [
    { type: "text", text: "What is it?" },
    { type: "image_url", image_url: { url: "data:image/png;base64,AQI=" } },
  ];
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", content: parts },
    ...[asks(call("a"), call("b")), answers("a", '{"n":1}'), answers("b"), { role: "user", content: "[Later]" }],
  ];
  await whole({ messages, tools, tool_choice: "required", max_completion_tokens: 9 });
  const [request] = mock.requests;
  expect(request).toMatchObject({ system: "Be brief.", text: "What is it?", step: 1, toolChoice: "any", maxTokens: 9 });
  expect(request!.results.map(({ content }) => content)).toEqual([{ n: 1 }, "ok"]);
  expect(request!.messages[0]!.files).toEqual([{ format: "png", bytes: Buffer.from([1, 2]) }]);
});

test("finds the user's text in a string that also holds a time and a notice", async () => {
  const { mock, whole } = await startChat();
  await whole({ messages: [{ role: "user", content: "[21:00]\n\nOne\n\nTwo [b]\n\n[Later]" }] });
  expect(mock.requests[0]!.messages[0]!.texts).toEqual(["[21:00]", "One\n\nTwo [b]", "[Later]"]);
  expect(mock.requests[0]!.text).toBe("One\n\nTwo [b]");
});

const closed = { type: "object", properties: { a: {} }, additionalProperties: false };
const round = (id: string) => [hi, asks(call(id)), answers(id)];
test.each<[string, object, MockFlavour?]>([
  ["Invalid 'messages'", { messages: [] }],
  ["Invalid 'tools'", { tools: [] }],
  ["Invalid 'tools[0].function.name'", { tools: [fn({ name: "a.b" })] }],
  ["Duplicate function", { tools: [fn(), fn()] }],
  ["schema must be", { tools: [fn({ parameters: { type: "string" } })] }],
  ["'additionalProperties' is required", { tools: [fn({ strict: true })] }],
  [
    "Missing 'a'",
    { response_format: { type: "json_schema", json_schema: { name: "x", strict: true, schema: closed } } },
  ],
  ["'tool_choice' is only allowed", { tool_choice: "auto" }],
  ["no function named 'x'", { tools, tool_choice: { type: "function", function: { name: "x" } } }],
  ["'stream_options' parameter", { stream_options: {} }],
  ["did not have response messages: b", { messages: [hi, asks(call("a"), call("b")), answers("a"), hi] }],
  ["must be a response to a preceding", { messages: [...round("a"), answers("a")] }],
  ["duplicate tool call id", { messages: [hi, asks(call("a"), call("a"))] }],
  ["invalid tool call arguments", { messages: [hi, asks(call("a", "{oops")), answers("a")] }],
  ["got null", { messages: [hi, { role: "assistant", content: null }, hi] }],
  ["empty string", { messages: round("") }],
  ["maximum length 40", { messages: round("a".repeat(41)) }],
  ["Invalid 'stop'", { stop: [..."abcde"] }],
  ["Use 'max_completion_tokens'", { model: "o3", max_tokens: 5 }],
  ["'temperature' does not support", { model: "o3", temperature: 0 }],
  ["roles must alternate", { model: "google/gemma-3-4b-it", messages: round("a") }, "vllm"],
  ["with length 9", { model: "mistralai/Mistral-7B", messages: round("a") }, "vllm"],
  ["missing a thought_signature", { messages: round("a") }, "gemini"],
  ["missing a thought_signature", { model: "google/gemini-3-pro", messages: round("a") }, "openrouter"],
])("refuses with %s", async (message, body, flavour) => {
  const { mock, whole } = await startChat([], { flavour });
  expect((await whole(body)).status).toBe(400);
  expect(mock.refusals).toMatchObject([{ message: expect.stringContaining(message), body }]);
});

test("faults end a stream with no finish reason, or replace it", async () => {
  const { stream, send } = await startChat([
    { text: "Half", fault: "cut" },
    { text: "Half", fault: "exception" },
    { text: "Half", fault: "bad_crc" },
    { text: "Half", fault: "reset" },
    { fault: { status: 429, retryAfter: 2 } },
  ]);
  expect((await stream()).finish).toBeNull();
  expect((await stream()).chunks.at(-1)).toMatchObject({ error: { code: 502 } });
  await expect(stream()).rejects.toThrow(SyntaxError);
  await expect(stream()).rejects.toThrow(TypeError);
  expect((await send()).headers.get("retry-after")).toBe("2");
});

describe("flavours", () => {
  const play = (flavour: MockFlavour) => startChat(() => twoCalls, { flavour });

  test.each([
    ["ollama", 0],
    ["ollama-legacy", undefined],
  ] as const)("%s sends whole calls at index %s, and ignores two fields", async (flavour, index) => {
    const { mock, stream } = await play(flavour);
    const { calls, finish, joined } = await stream({ tools, tool_choice: "required", max_completion_tokens: 5 });
    expect(calls.map((part) => [part.index, part.function.arguments])).toEqual([
      [index, '{"city":"Tokyo"}'],
      [index, "{}"],
    ]);
    expect([finish, joined("reasoning")]).toEqual(["stop", "Let me think."]);
    expect(mock.requests[0]).toMatchObject({ toolChoice: undefined, maxTokens: undefined });
  });

  test("ollama drops old messages without a word", async () => {
    const { mock, whole } = await startChat(["Fine."], { flavour: "ollama", contextWindow: 10 });
    expect((await whole({ messages: [{ role: "user", content: "x".repeat(99) }, hi] })).status).toBe(200);
    expect(mock.requests[0]!.messages).toMatchObject([{ texts: ["Hi"] }]);
  });

  test("llama.cpp sends arguments as an object", async () => {
    expect((await (await play("llama.cpp")).stream()).calls[0].function.arguments).toEqual({ city: "Tokyo" });
  });

  test.each([
    ["llama.cpp", "reasoning_content", "Let me think."],
    ["llama.cpp-legacy", "content", "<think>Let me think.</think>"],
    ["vllm", "reasoning", "Let me think."],
    ["vllm-legacy", "reasoning_content", "Let me think."],
  ] as const)("%s reasons in %s", async (flavour, field, expected) => {
    const { stream, whole } = await play(flavour);
    expect((await stream()).joined(field)).toBe(expected);
    expect((await whole()).body.choices[0].message[field]).toBe(expected);
  });

  test("gemini sends no index or id, and a signature in its own delta", async () => {
    const { calls, finish } = await (await play("gemini")).stream();
    expect(calls).toEqual([call("", '{"city":"Tokyo"}'), { extra_content: expect.anything() }, call("")]);
    expect(finish).toBe("stop");
  });

  test.each(["gemini", "openrouter"] as const)("%s takes its signature back only unchanged", async (flavour) => {
    const { whole } = await play(flavour);
    const { message } = (await whole({ model: "gemini-3" })).body.choices[0];
    const messages = [hi, message, ...message.tool_calls.map(({ id }: any) => answers(id))];
    expect((await whole({ model: "gemini-3", messages })).status).toBe(200);
    const changed = JSON.parse(JSON.stringify(messages).replace('="', '=A"'));
    expect(JSON.stringify(await whole({ model: "gemini-3", messages: changed }))).toContain("Corrupted");
  });

  test("openrouter sends comments, errors inside a 200, and 402", async () => {
    const script = [twoCalls, { fault: "exception" }, { fault: "no_credit" }] as const;
    const { stream, whole } = await startChat(script, { flavour: "openrouter" });
    expect(await stream({ model: "google/gemini-3-pro" })).toMatchObject({
      text: expect.stringMatching(/^: OPENROUTER PROCESSING\n/),
      finish: "stop",
    });
    expect(await whole()).toMatchObject({ status: 200, body: { error: { code: 502 } } });
    expect((await whole()).status).toBe(402);
  });

  const saying = (text: string) => ({ message: expect.stringContaining(text) });
  test.each<[MockFlavour, number, object]>([
    ["openai", 400, { error: { code: "context_length_exceeded" } }],
    ["vllm", 400, { error: { type: "BadRequestError", ...saying("maximum context length") } }],
    ["vllm-legacy", 400, { object: "error", ...saying("maximum context length") }],
    ["llama.cpp", 400, { error: { type: "exceed_context_size_error", n_prompt_tokens: 25, n_ctx: 10 } }],
    ["llama.cpp-legacy", 500, { error: { type: "exceed_context_size_error", code: 500 } }],
    ["gemini", 400, [{ error: saying("exceeds the maximum number of tokens allowed") }]],
    ["openrouter", 400, { error: saying("maximum context length") }],
  ])("%s overflows in its own shape", async (flavour, status, body) => {
    const { mock, whole } = await startChat([], { flavour, contextWindow: 10 });
    expect(await whole({ messages: [{ role: "user", content: "x".repeat(100) }] })).toMatchObject({ status, body });
    expect(mock.refusals).toEqual([]);
  });

  test.each<[MockFlavour, number, string]>([
    ["openai", 400, "'tools' is not supported"],
    ["ollama", 400, "m does not support tools"],
    ["llama.cpp", 500, "requires --jinja flag"],
    ["vllm", 400, "--enable-auto-tool-choice"],
    ["gemini", 400, "Function calling is not enabled"],
    ["openrouter", 404, "support tool use"],
  ])("%s says in its own words that it has no tools", async (flavour, status, text) => {
    const { mock, whole } = await startChat(["Fine."], { flavour, toolSupport: false });
    expect([(await whole({ tools })).status, (await whole()).status]).toEqual([status, 200]);
    expect(mock.refusals).toMatchObject([saying(text)]);
  });
});
