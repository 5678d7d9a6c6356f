import { inspect } from "node:util";
import type { MockBehaviour, MockModelOptions } from "outlast/testing";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, onTestFinished, test } from "vitest";
import { type OpenAICompatibleOptions, openaiCompatible } from "../../core/define/openai-compatible.ts";
import { ask, call, expectAbort, FLAVOURS, failure, PNG, startMock, step, textOf, tool, user } from "./support.ts";

const tools = [tool("pay"), tool("crm.find")];
const fenced = '```tool_call\n{"name":"pay","arguments":{}}\n```';

async function onServer(
  behaviour: MockBehaviour,
  { id = "m", server, ...options }: Partial<OpenAICompatibleOptions> & { id?: string; server?: MockModelOptions } = {},
) {
  const mock = await startMock(behaviour, server);
  const model = openaiCompatible(id, { baseURL: `${mock.url}/v1`, apiKey: "sk-secret", ...options });
  return { mock, model, body: (): any => mock.requests.at(-1)!.body };
}

/** A reply written out event by event, for what no flavour of the mock sends. */
function events(...chunks: (object | string)[]) {
  const body = chunks.map((chunk) => (typeof chunk === "string" ? chunk : `data: ${JSON.stringify(chunk)}`));
  return { raw: { headers: { "content-type": "text/event-stream" }, body: `${body.join("\n\n")}\n\n` } };
}
const delta = (fields: object, finish_reason?: string) => ({ choices: [{ delta: fields, finish_reason }] });
const piece = (fields: object, name?: string, text?: string) =>
  delta({ tool_calls: [{ ...fields, function: { name, arguments: text } }] });
const STOP = delta({}, "stop");

test("every array in a tool's schema says what its items are", async () => {
  const pair = { type: "array", prefixItems: [{ type: "string" }] };
  const { model, body } = await onServer(["Hi"], { server: { flavour: "openai" } });
  await ask(model, { tools: [tool("tag", { properties: { tags: { anyOf: [{ type: "array" }] }, pair } })] });
  expect(body().tools[0].function.parameters.properties).toEqual({
    tags: { anyOf: [{ type: "array", items: {} }] },
    pair: { ...pair, items: { type: "string" } },
  });
});

test("only the model's own timeouts apply, and not those of fetch", async () => {
  const before = getGlobalDispatcher();
  onTestFinished(() => setGlobalDispatcher(before));
  const seen: object[] = [];
  setGlobalDispatcher(
    new Agent().compose((dispatch) => (options, handler) => {
      seen.push(options);
      return dispatch(options, handler);
    }),
  );
  await ask((await onServer(["Hi"])).model);
  expect(seen).toMatchObject([{ headersTimeout: 0, bodyTimeout: 0 }]);
});

describe.each(FLAVOURS)("on %s", (flavour) => {
  const server = { flavour };

  test("text and parallel calls are read, and can be answered", async () => {
    const calls = [1, 1, 2].map((amount) => ({ tool: "pay", input: { amount, note: "é}{" } }));
    const { mock, model } = await onServer([{ text: "Paying.", reasoning: "Hm.", calls }, "Paid."], { server });
    const first = await ask(model, { tools });
    const made = first.parts.flatMap((part) => (part.type === "call" ? [JSON.parse(part.arguments)] : []));
    expect(made).toEqual(calls.map(({ input }) => input));
    expect(first).toMatchObject({ stop: "end", streamed: { text: "Paying." } });
    expect(first.streamed.reasoning).toBe(flavour === "openai" || flavour === "gemini" ? "" : "Hm.");
    expect(first.usage.inputTokens).toBeGreaterThan(0);

    expect(textOf(await ask(model, { tools, messages: [user("Pay"), ...step("openai:m", first.parts)] }))).toBe(
      "Paid.",
    );
    expect(mock.requests[1]).toMatchObject({ maxTokens: 4096, results: { length: 3 } });
  });

  test("each failure gets its kind, after one request", async () => {
    const kinds = {
      throttle: "throttled",
      unavailable: "unavailable",
      internal: "unavailable",
      timeout: "unavailable",
      overflow: "overflow",
      denied: "auth",
      bad_credentials: "auth",
      no_credit: "auth",
      cut: "unavailable",
      exception: "unavailable",
      half_frame: "unavailable",
      bad_crc: "unavailable",
      reset: "unavailable",
      drop: "unavailable",
    };
    const faults = Object.keys(kinds) as (keyof typeof kinds)[];
    const { mock, model } = await onServer(
      faults.map((fault) => ({ text: "Good mor", fault })),
      { server },
    );
    for (const fault of faults) expect((await failure(ask(model))).kind, fault).toBe(kinds[fault]);
    expect(mock.requests).toHaveLength(faults.length);
  });

  test("a model with no tools is prompted from then on", async () => {
    const { mock, model } = await onServer(() => fenced, { server: { flavour, toolSupport: false } });
    for (const _ of [1, 2]) expect((await ask(model, { tools })).parts).toMatchObject([{ type: "call", tool: "pay" }]);
    expect(mock.refusals).toHaveLength(1);
  });
});

describe("calls", () => {
  test.each([
    [
      "interleaved by index",
      [
        piece({ index: 0, id: "a" }, "pay", '{"n"'),
        piece({ index: 1, id: "b" }, "pay", '{"n"'),
        piece({ index: 0 }, undefined, ":1}"),
        piece({ index: 1 }, undefined, ":2}"),
      ],
    ],
    [
      "in fragments with no index",
      [
        piece({ id: "a" }, "pay", '{"n"'),
        piece({}, undefined, ":1}"),
        piece({ id: "b" }, "pay", ""),
        piece({}, undefined, '{"n":2}'),
      ],
    ],
    [
      "with the name on every piece",
      [piece({ index: 0 }, "pay", '{"n"'), piece({ index: 0 }, "pay", ":1}"), piece({ index: 1 }, "pay", '{"n":2}')],
    ],
    [
      "that share an id and an index",
      [piece({ index: 0, id: "a" }, "pay", '{"n":1}'), piece({ index: 0, id: "a" }, "pay", '{"n":2}')],
    ],
  ])("%s are told apart", async (_, pieces) => {
    const { model } = await onServer([events(...pieces, STOP)]);
    expect((await ask(model, { tools })).parts).toMatchObject([{ arguments: '{"n":1}' }, { arguments: '{"n":2}' }]);
  });

  const [a, b, noId] = [{ index: 0, id: "a" }, { index: 1, id: "b" }, { index: 0 }];
  const [whole, start, end] = ['{"n":1,"s":"\\"}{"}', '{"n"', ':1,"s":"\\"}{"}'];
  const inPieces = [piece(a, "pay", start), piece(noId, undefined, end)];
  test.each([
    ["whole, after its pieces", [...inPieces, piece(a, "pay", whole)]],
    ["in pieces both times", [...inPieces, ...inPieces]],
    ["with other spacing and order", [...inPieces, piece(a, "pay", '{ "s": "\\"}{", "n": 1 }')]],
    ["under another index", [...inPieces, piece({ index: 1, id: "a" }, "pay", whole)]],
    ["without its id", [...inPieces, piece(noId, "pay", whole)]],
    ["as arguments alone", [piece(a, "pay", ""), piece(noId, undefined, whole), piece(noId, undefined, whole)]],
    ["within one piece", [piece(a, "pay", `${whole}\n${whole}`)]],
    ["in both ways", [...inPieces, piece(noId, undefined, whole), piece(a, "pay", whole)]],
  ])("one that is sent again %s is one call", async (_, pieces) => {
    const { model } = await onServer([events(...pieces, STOP)]);
    expect((await ask(model, { tools })).parts).toMatchObject([{ tool: "pay", arguments: whole }]);
  });

  test.each([
    ["ids differ", [piece(a, "pay", whole), piece(b, "pay", whole), piece(a, "pay", whole), piece(b, "pay", whole)]],
    ["indexes differ, with no ids", [piece(noId, "pay", whole), piece({ index: 1 }, "pay", whole)]],
    [
      "long numbers differ",
      [piece(a, "pay", '{"n":12345678901234567890}'), piece(a, "pay", '{"n":12345678901234567891}')],
    ],
  ])("two stay two if their %s", async (_, pieces) => {
    const { model } = await onServer([events(...pieces, STOP)]);
    expect((await ask(model, { tools })).parts).toHaveLength(2);
  });

  test("two different objects in one call's arguments are left for validation to refuse", async () => {
    const { model } = await onServer([events(piece(a, "pay", '{"n":1}'), piece(noId, undefined, '{"n":2}'), STOP)]);
    expect((await ask(model, { tools })).parts).toMatchObject([{ arguments: '{"n":1}{"n":2}' }]);
  });

  test("one that the token limit cut is flagged, and broken JSON is not repaired", async () => {
    const { model } = await onServer([{ calls: [{ tool: "pay", arguments: '{"filter":"sta' }], stop: "length" }]);
    expect(await ask(model, { tools })).toMatchObject({
      stop: "length",
      parts: [{ arguments: '{"filter":"sta', cutOff: true }],
    });
  });

  test("an alias is mapped back, and forced by its wire name", async () => {
    const { mock, model } = await onServer((request) => ({ calls: [{ tool: request.tools[1]! }] }));
    expect((await ask(model, { tools, toolChoice: { tool: "crm.find" } })).parts).toMatchObject([{ tool: "crm.find" }]);
    expect(mock.requests[0]!.toolChoice).toEqual({ tool: mock.requests[0]!.tools[1] });
  });

  test("a forced call is also put in words, since Ollama ignores tool_choice", async () => {
    const { mock, model } = await onServer(["No."], { server: { flavour: "ollama" } });
    await ask(model, { tools, toolChoice: "required" });
    expect(mock.requests[0]!.system).toContain("must call");
  });

  test("Gemma 3 is prompted by its name, and any other model once its template refuses a tool message", async () => {
    const messages = [user("Pay"), ...step("other:model", [call("pay")])];
    for (const [profile, refusals] of [
      [{}, 0],
      [{ tools: true }, 1],
    ] as const) {
      const { mock, model } = await onServer([fenced], { id: "gemma-3-4b-it", profile, server: { flavour: "vllm" } });
      expect((await ask(model, { tools, messages })).parts).toMatchObject([{ type: "call", tool: "pay" }]);
      expect(mock.refusals).toHaveLength(refusals);
    }
  });
});

describe("replies", () => {
  test.each([
    ["content_filter", { stop: "blocked" }],
    ["length", { stop: "length" }],
    ["error", { kind: "unavailable" }],
    ["MALFORMED_FUNCTION_CALL", { kind: "malformed" }],
    ["something_new", { stop: "end" }],
  ])("the finish reason %s gives %j", async (stop, expected) => {
    const { model } = await onServer([{ text: "Well", stop }]);
    expect(await ask(model).catch((error) => error)).toMatchObject(expected);
  });

  test("a refusal, and a prompt that a filter refuses, are blocks", async () => {
    const filtered = { raw: { status: 400, body: { error: { code: "content_filter", message: "Filtered." } } } };
    const { model } = await onServer([events(delta({ refusal: "I cannot." }), STOP), filtered]);
    expect(await ask(model)).toMatchObject({ stop: "blocked", parts: [{ text: "I cannot." }] });
    expect(await ask(model)).toMatchObject({
      stop: "blocked",
      parts: [{ text: expect.stringContaining("Filtered.") }],
    });
  });

  test("[DONE] with no finish reason is a cut stream", async () => {
    const { model } = await onServer([events(delta({ content: "Good mor" }), "data: [DONE]")]);
    expect((await failure(ask(model))).kind).toBe("unavailable");
  });

  test("a server that does not stream is read all the same", async () => {
    const message = { content: "Hi", tool_calls: [1, 2].map(() => ({ function: { name: "pay", arguments: "{}" } })) };
    const { model } = await onServer([{ raw: { body: { choices: [{ message, finish_reason: "tool_calls" }] } } }]);
    expect(await ask(model, { tools })).toMatchObject({ streamed: { text: "Hi" }, parts: { length: 3 } });
  });

  test("think tags that are split across chunks stay out of the text", async () => {
    const { model } = await onServer([
      events(...[..."<think>a<b</think>\n\nHi"].map((content) => delta({ content })), STOP),
    ]);
    expect((await ask(model)).streamed).toEqual({ reasoning: "a<b", text: "Hi" });
  });

  test("reasoning goes back only to the model that wrote it", async () => {
    const options = { id: "google/gemini-3-pro", server: { flavour: "openrouter" } } as const;
    const { mock, model, body } = await onServer(() => ({ reasoning: "Hm.", calls: [{ tool: "pay" }] }), options);
    const messages = [user("Pay"), ...step(`openai:${options.id}`, (await ask(model, { tools })).parts)];
    await ask(model, { tools, messages });
    expect(body().messages[2].reasoning_details).toContainEqual(
      expect.objectContaining({ type: "reasoning.encrypted" }),
    );
    await ask(openaiCompatible("other", { baseURL: `${mock.url}/v1`, apiKey: "k" }), { tools, messages });
    expect(JSON.stringify(body())).not.toContain("reasoning");
  });

  test("usage comes from any chunk, with cached tokens apart, and is estimated if there is none", async () => {
    const usage = { prompt_tokens: 100, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 60 } };
    const hi = delta({ content: "Hi" });
    const { model } = await onServer([events({ ...hi, usage }, STOP), events(hi, STOP)]);
    expect((await ask(model)).usage).toEqual({
      inputTokens: 40,
      outputTokens: 5,
      cacheReadTokens: 60,
      cacheWriteTokens: 0,
    });
    const guessed = await ask(model, { system: "word".repeat(1000) });
    expect(guessed.usage.inputTokens).toBeGreaterThan(1000);
    expect(guessed.warnings).toEqual([expect.stringContaining("estimated")]);
  });

  test.each(["stall", "hang"] as const)("an abort ends a %s, and hangs up", async (fault) => {
    await expectAbort(await onServer([{ text: "Good mor", fault }]));
  });
});

describe("errors", () => {
  test.each([
    [
      { status: 429, headers: { "retry-after": "7" } },
      { kind: "throttled", retryAfterMs: 7000 },
    ],
    [{ status: 429, headers: { "retry-after": "7", "retry-after-ms": "250" } }, { retryAfterMs: 250 }],
    [{ status: 409 }, { kind: "unavailable" }],
    [{ status: 500, headers: { "x-should-retry": "false" } }, { kind: "rejected" }],
    [{ status: 502, body: "<html>Bad gateway</html>" }, { kind: "unavailable" }],
    [{ status: 404 }, { kind: "auth", message: expect.stringContaining("/v1") }],
    [
      { status: 307, headers: { location: "/elsewhere" } },
      { kind: "rejected", message: expect.stringContaining("Redirects") },
    ],
    [{ body: "<html>Welcome</html>" }, { kind: "rejected", message: expect.stringContaining("baseURL") }],
    [{ body: { error: { code: 429, message: "Slow down" } } }, { kind: "throttled" }],
  ])("%j is %j", async (raw, expected) => {
    const { model } = await onServer([{ raw: raw as any }]);
    expect(await failure(ask(model))).toMatchObject(expected);
  });

  test("a key that the server quotes is hidden", async () => {
    const { mock, model } = await onServer([{ fault: { status: 401, message: "Wrong key sk-secret, or sk-s***et" } }]);
    expect(inspect(await failure(ask(model)))).not.toContain("sk-s");
    expect(mock.requests[0]!.headers.authorization).toBe("Bearer sk-secret");
  });

  test("a server that is down is named", async () => {
    const { mock, model } = await onServer([]);
    await mock.close();
    expect(await failure(ask(model))).toMatchObject({
      kind: "unavailable",
      message: expect.stringContaining(mock.url),
    });
  });
});

describe("requests", () => {
  test("carry extra fields and headers, and no sampling unless it is set", async () => {
    const { mock, model, body } = await onServer(["Hi"], { requestFields: { seed: 1 }, headers: { "X-Title": "t" } });
    await ask(model, { system: "" });
    expect(body()).toEqual({
      model: "m",
      messages: [{ role: "user", content: "Hello" }],
      stream: true,
      stream_options: { include_usage: true },
      max_tokens: 4096,
      seed: 1,
    });
    expect(mock.requests[0]!.headers["x-title"]).toBe("t");
  });

  test("follow the profile's overrides", async () => {
    const profile = { maxTokensField: "max_completion_tokens", systemPrompt: false, images: false } as const;
    const { model, body } = await onServer(["Hi"], { profile });
    await ask(model, {
      messages: [{ role: "user", parts: [{ type: "file", mediaType: "image/png", name: "a", data: PNG }] }],
    });
    expect(body()).toMatchObject({
      max_completion_tokens: 4096,
      messages: [{ content: expect.stringMatching(/^Be brief.*left out/s) }],
    });
  });

  test("enforce an output schema only where that leaves room for calls", async () => {
    const output = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    const { model, body } = await onServer(() => '{"n":1}');
    await ask(model, { output });
    expect(body().response_format.json_schema).toMatchObject({ strict: true, schema: { additionalProperties: false } });
    await ask(model, { output, tools });
    expect(body().response_format).toBeUndefined();
    expect(body().messages[0].content).toContain(JSON.stringify(output));
  });
});
