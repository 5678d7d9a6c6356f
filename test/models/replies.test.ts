import { describe, expect, test } from "vitest";
import { inexactNumber } from "../../core/base/json.ts";
import { openaiCompatible } from "../../core/define/openai-compatible.ts";
import { describeModel, requestFor } from "../../models/index.ts";
import { ask, CLAUDE, LLAMA, onBedrock, startMock, step, textOf, tool, user } from "./support.ts";

const tools = [tool("pay")];
type Reply = Extract<Parameters<typeof startMock>[0], readonly unknown[]>[number];

async function read(reply: Reply, server: Parameters<typeof startMock>[1] = {}) {
  const mock = await startMock([reply], server);
  const model = openaiCompatible("m", { baseURL: `${mock.url}/v1`, apiKey: "k", maxTokens: 500 });
  return ask(model, { tools }).catch((error) => error);
}

function events(...chunks: (object | string)[]) {
  const body = chunks.map((chunk) => `data: ${typeof chunk === "string" ? chunk : JSON.stringify(chunk)}`);
  return { raw: { headers: { "content-type": "text/event-stream" }, body: `${body.join("\n\n")}\n\n` } };
}
const delta = (fields: object, finish_reason?: string) => ({ choices: [{ delta: fields, finish_reason }] });
const piece = (text: string, { name, ...fields }: { name?: string; id?: string; index?: number } = {}) =>
  delta({ tool_calls: [{ index: 0, ...fields, function: { name, arguments: text } }] });
const [STOP, DONE, HI] = [delta({}, "stop"), "[DONE]", delta({ content: "Hi" })];
const USAGE = { choices: [], usage: { prompt_tokens: 20, completion_tokens: 5 } };

describe("a call", () => {
  const input = { euros: 5, to: { euros: 'a "}{" b' } };
  const whole = JSON.stringify(input);
  const [start, end] = [whole.slice(0, 5), whole.slice(5)];
  const [named, noId] = [{ name: "pay", id: "c1" }, { name: "pay" }];
  const message = { content: "Hi", tool_calls: [{ function: { name: "pay", arguments: whole } }] };

  test.each(["repeated_call", "repeated_arguments", "cumulative_arguments"] as const)(
    "with %s is one",
    async (quirk) => {
      const { parts } = await read({ calls: [1, 2].map(() => ({ tool: "pay", input })), quirk });
      expect(parts).toMatchObject([{ arguments: whole }, { arguments: whole }]);
    },
  );

  test.each([
    ["is sent whole after a part", [piece(start, named), piece(whole, named)]],
    ["starts again in other pieces", [piece(whole.slice(0, 9), named), piece(start, named), piece(end)]],
    ["grows under its name", [piece(start, noId), piece(whole.slice(0, 9), noId), piece(whole, noId)]],
    ["has its first piece twice", [piece(start, named), piece(start), piece(end)]],
    ["has its last piece twice", [piece(start, named), piece(end), piece(end)]],
    ["has its arguments again under another index", [piece(whole, named), piece(whole, { index: 1 })]],
    ["opens with {}", [piece("{}", named), piece(start), piece(end)]],
    ["closes with {}", [piece(whole, named), piece("{}")]],
    ["has its name again at the end", [piece(whole, named), piece("", noId)]],
    ["has its id again under another index", [piece(whole, named), piece("", { ...named, index: 1 })]],
    ["has no id, and is sent whole after its pieces", [piece(start, noId), piece(end), piece(whole, noId)]],
    ["is in a last chunk's message too", [piece(whole, named), { choices: [{ message }] }]],
    ["is only in a last chunk's message", [{ choices: [{ delta: {}, message }] }]],
  ])("that %s is one", async (_, pieces) => {
    const { parts } = await read(events(HI, ...pieces, STOP));
    expect(parts).toMatchObject([{ text: "Hi" }, { tool: "pay", arguments: whole }]);
  });

  test.each([
    ["an inner object that starts as the outer does", ['{"a":', '{"a":', "1}", "}"]],
    ["a piece that the model wrote twice", ['{"a":1', "00", "00", "}"]],
    ["a missing brace", ['{"a":', '{"', 'b":1}']],
    ["a new start that differs", ['{"a":1', '{"a":2}']],
  ])("with %s is left as it came", async (_, pieces) => {
    const { parts } = await read(events(piece("", named), ...pieces.map((text) => piece(text)), STOP));
    expect(parts).toMatchObject([{ arguments: pieces.join("") }]);
  });
});

describe("a long number keeps its digits", () => {
  const written = '{"id":1234567890123456789,"all":[-9007199254740993]}';
  const calls = [{ tool: "pay", arguments: written }];

  test.each(["openai", "llama.cpp"] as const)("from %s", async (flavour) => {
    expect((await read({ calls }, { flavour })).parts).toMatchObject([{ arguments: written }]);
  });

  test.each([CLAUDE, LLAMA])("from %s, and on its way back", async (id) => {
    const held = '{"id":9007199254740992,"big":100000000000000000000}';
    const { mock, model } = await onBedrock([{ text: "So.", calls }, "Paid."], { id });
    expect((await ask(model, { tools })).parts).toMatchObject([{ text: "So." }, { arguments: written }]);
    const earlier = step(`bedrock:${id}`, [{ type: "call", tool: "pay", arguments: held }]);
    await ask(model, { tools, messages: [user("Pay"), ...earlier] });
    expect(JSON.stringify(mock.requests[1]!.messages[1]!.calls[0]!.input)).toBe(held);
  });

  test.each([
    `\`\`\`tool_call\n{"name":"pay","arguments":${written}}\n\`\`\``,
    "[pay(id=1234567890123456789, all=[-9007199254740993])]",
    "<function=pay><parameter=id>1234567890123456789</parameter><parameter=all>[-9007199254740993]</parameter></function>",
  ])("in the prompted call %j", async (text) => {
    const { model } = await onBedrock([text], { toolCalling: "prompt" });
    expect((await ask(model, { tools })).parts).toMatchObject([{ arguments: written }]);
  });

  test("or is refused, also where a double holds it and would print it as another", () => {
    const changed = ["9223372036854775808", "1234567890123456800", "1234567890123456789.0", "1.234567890123456789e18"];
    const kept = ["9007199254740992", "100000000000000000000", "1e300", "6.02e23", "0.10000000000000001", '"1e999"'];
    expect([...changed, ...kept].filter((number) => inexactNumber(`{"n":${number}}`))).toEqual(changed);
  });
});

describe("reasoning", () => {
  const apart = [
    { type: "reasoning", text: "A greeting." },
    { type: "text", text: "Hello." },
  ];

  test.each(["unopened_think", "thinking_parts"] as const)("that comes as %s is kept apart", async (quirk) => {
    expect((await read({ reasoning: "A greeting.", text: "Hello.", quirk })).parts).toEqual(apart);
  });

  test("that comes only in details is read", async () => {
    const details = delta({ reasoning_details: [{ type: "reasoning.text", text: "A greeting." }] });
    expect((await read(events(details, delta({ content: "Hello." }), STOP))).parts).toMatchObject(apart);
  });

  test.each(["A greeting.\n</think>\n\nHello.", "A greeting.</think>Hello.", "<think>A greeting.</think>\nHello."])(
    "is taken out of %j on Bedrock too",
    async (text) => {
      const { model } = await onBedrock(() => text);
      for (const offered of [tools, []]) expect((await ask(model, { tools: offered })).parts).toEqual(apart);
    },
  );

  test.each([
    "Close it with `</think>`.",
    "Close it with </think> as usual.",
    "```\n</think>\n```",
    'Here: {"tag":"a</think>b"}',
    "Open with <think> and end with\n</think>\nas usual.",
  ])("is not seen in %j", async (text) => {
    expect(textOf(await read(text))).toBe(text);
  });
});

describe("the end of a reply", () => {
  const [answer, cut] = [{ stop: "end" }, { kind: "unavailable" }];
  const counted = (completion_tokens: number) => ({ ...HI, usage: { prompt_tokens: 20, completion_tokens } });
  const unfinished = events(HI, USAGE, DONE).raw;

  test.each([
    ...["end", "END_TURN", "finished", "stop_word"].map((stop) => [stop, answer] as const),
    ...["max_output_tokens", "token_limit"].map((stop) => [stop, { stop: "length" }] as const),
    ...["PROHIBITED_CONTENT", "sensitive", "refusal"].map((stop) => [stop, { stop: "blocked" }] as const),
    ...["network_error", "cancelled", "timeout"].map((stop) => [stop, cut] as const),
    ["model_context_window_exceeded", { kind: "overflow" }] as const,
  ])("with the reason %s is %j", async (stop, expected) => {
    expect(await read({ text: "Hi", stop })).toMatchObject(expected);
  });

  const quirk = "no_finish_reason";
  test.each<[string, Reply, object]>([
    ["text", { text: "Hi", quirk }, answer],
    ["a call", { calls: [{ tool: "pay" }], quirk }, { ...answer, parts: [{ tool: "pay" }] }],
    ["one body", { raw: { body: { choices: [{ message: { content: "Hi" }, finish_reason: "" }] } } }, answer],
    ["usage on its last piece", events(HI, counted(2), DONE), answer],
    ["no blank line after [DONE]", { raw: { ...unfinished, body: unfinished.body.trimEnd() } }, answer],
    ["all its tokens used", { text: "Hi", quirk, usage: { outputTokens: 500 } }, { stop: "length" }],
    ["half a call", { calls: [{ tool: "pay", arguments: '{"eur' }], quirk }, { kind: "malformed" }],
    ["a cut", { text: "Hi", quirk, fault: "cut" }, cut],
    ["no [DONE]", events(HI, USAGE), cut],
    ["usage before its text", events(USAGE, HI, DONE), cut],
    ["only a running count", events(counted(1), counted(2), DONE), cut],
    ["usage of nothing", events(HI, { usage: { prompt_tokens: 0, completion_tokens: 0 } }, DONE), cut],
    ['only "null"', events(delta({ content: "Hi" }, "null"), DONE), cut],
  ])("with no reason and %s", async (_, reply, expected) => {
    expect(await read(reply)).toMatchObject(expected);
  });
});

describe("each token is counted once", () => {
  const usage = (inputTokens: number, cacheReadTokens = 0, cacheWriteTokens = 0) => ({
    inputTokens,
    outputTokens: 9,
    cacheReadTokens,
    cacheWriteTokens,
  });

  test.each([
    [undefined, usage(10, 300, 200)],
    ["groq_usage", usage(5362)],
    ["cache_outside_prompt", usage(10, 300)],
    ["cache_write_as_read", usage(10, 0, 300)],
    ["cache_write_as_read", usage(900, 0, 300)],
    ["cache_write_as_read", usage(0, 0, 300)],
  ] as const)("with the quirk %s: %j", async (quirk, given) => {
    expect((await read({ text: "Hi", quirk, usage: given })).usage).toEqual(given);
  });

  const counts = { prompt_tokens: 100, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 60 } };
  const reasoned = { ...counts, completion_tokens_details: { reasoning_tokens: 4 } };
  test.each([
    ["a total with the reasoning", { usage: { ...reasoned, total_tokens: 109 } }, usage(40, 60)],
    ["a total with the cache too", { usage: { ...reasoned, total_tokens: 169 } }, usage(100, 60)],
    ["usage in the choice", { choices: [{ usage: { ...counts, completion_tokens: 9 } }] }, usage(40, 60)],
  ])("with %s", async (_, chunk, expected) => {
    expect((await read(events(HI, STOP, chunk))).usage).toEqual(expected);
  });
});

test.each([
  ["acme.openai.azure.com", "chat", 128_000, true],
  ["acme.services.ai.azure.com", "gpt-4o", 128_000, true],
  ["acme.cognitiveservices.azure.com", "chat", 128_000, true],
  ["eastus.api.cognitive.microsoft.com", "chat", 128_000, true],
  ["acme.openai.azure.us", "chat", 128_000, true],
  ["acme.services.ai.azure.com", "grok-4", 128_000, false],
  ["vm.eastus.cloudapp.azure.com", "chat", 32_768, false],
])("%s serves %s with a window of %i, and PDFs: %s", async (host, id, window, takesPdf) => {
  const model = openaiCompatible(id, { baseURL: `https://${host}/openai/v1` });
  const pdf = { type: "file", mediaType: "application/pdf", name: "a.pdf", data: Buffer.from("%PDF-") } as const;
  const request = await requestFor(model, {
    system: "",
    messages: [{ role: "user", parts: [pdf] }],
    tools,
    toolChoice: "auto",
  });
  expect([describeModel(model).contextWindow, JSON.stringify(request).includes("file_data")]).toEqual([
    window,
    takesPdf,
  ]);
});

test.each([
  ["UTF-8", Buffer.from("Zoë: 5 €"), false],
  ["UTF-16", Buffer.from("\ufeffZoë: 5 €", "utf16le"), false],
  ["big-endian UTF-16", Buffer.from("\ufeffZoë: 5 €", "utf16le").swap16(), false],
  ["Windows-1252", Buffer.from("Zo\xeb: 5 \x80", "latin1"), true],
])("a text file in %s is inlined as it was written", async (_, data, isGuess) => {
  const model = openaiCompatible("m", { baseURL: "http://127.0.0.1/v1" });
  const parts = [{ type: "file", mediaType: "text/csv", name: "a", data } as const];
  const prompt = { system: "", messages: [{ role: "user" as const, parts }], tools: [], toolChoice: "auto" as const };
  const sent = JSON.stringify(await requestFor(model, prompt));
  expect(sent).toContain("]\\nZoë: 5 €\\n[");
  expect(sent.includes("not UTF-8")).toBe(isGuess);
});

test("an unknown finish reason ends a reply on a server that sends no [DONE]", async () => {
  expect(await read(events(HI, delta({}, "normal")))).toMatchObject({ stop: "end", parts: [{ text: "Hi" }] });
});
