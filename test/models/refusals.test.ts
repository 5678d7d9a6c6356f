import type { MockBehaviour, MockModelOptions, MockRequest } from "outlast/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import {
  type Generation,
  type Model,
  ModelError,
  modelLabel,
  type Prompt,
  type PromptMessage,
} from "../../core/define/model.ts";
import { type OpenAICompatibleOptions, openaiCompatible } from "../../core/define/openai-compatible.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { ask, CLAUDE, call, failure, onBedrock, startMock, step, textOf, tool, user } from "./support.ts";

const UNKNOWN = "Request rejected (E42).";
const tools = [tool("pay")];
const refuse = (message = UNKNOWN, status = 400) => ({ fault: { status, message } });
const refusing =
  (isRefused: (body: string, request: MockRequest) => unknown, message?: string) => (request: MockRequest) =>
    isRefused(JSON.stringify(request.body), request) ? refuse(message) : "Hi";
const schemaOf = (type: z.ZodType) => z.toJSONSchema(type) as JsonObject;
const many = (count: number) => Array.from({ length: count }, (_, n) => tool(`t${n}`));

async function onServer(
  behaviour: MockBehaviour,
  { id = "m", server, ...options }: Partial<OpenAICompatibleOptions> & { id?: string; server?: MockModelOptions } = {},
) {
  const mock = await startMock(behaviour, server);
  const model = openaiCompatible(id, { baseURL: `${mock.url}/v1`, ...options });
  return { mock, model, body: (): any => mock.requests.at(-1)!.body };
}

/** The messages that follow once a reply is recorded, and its calls are answered or the user has spoken again. */
function after(model: Model, { parts, fallbacks }: Pick<Generation, "parts" | "fallbacks">): PromptMessage[] {
  const [reply, results] = step(modelLabel(model), parts, `c${Math.random().toString(36).slice(2, 8)}`);
  return [{ ...reply, fallbacks } as PromptMessage, results!.parts.length > 0 ? results! : user("And?")];
}

function withResult(content: JsonObject, files: object[] = []): PromptMessage[] {
  const result = { type: "result", id: "c0", isError: false, content, files };
  return [user("Pay"), step("other:model", [call("pay")])[0]!, { role: "user", parts: [result] } as PromptMessage];
}

describe.each([
  ["the server's own words", undefined],
  ["unknown words", UNKNOWN],
])("in %s", (_, refusalText) => {
  const server = { refusalText };
  const optional = z.object(Object.fromEntries(many(30).map(({ name }) => [name, z.string().optional()])));
  const lookaround = tool(
    "pay",
    schemaOf(
      z.object({
        n: z
          .string()
          .regex(/^(?!0)\d+$/)
          .max(9),
      }),
    ),
  );
  const silentCall = [user("Pay"), ...step("other:model", [call("pay")])];

  test.each<[string, () => ReturnType<typeof onServer | typeof onBedrock>, Partial<Prompt>, (body: any) => unknown]>([
    [
      "a model with no native output gets the schema in words",
      () => onBedrock(() => "Hi", { id: "us.anthropic.claude-opus-4-7", baseModel: CLAUDE, server }),
      { output: schemaOf(z.object({ city: z.string() })) },
      (body) => !body.outputConfig && body.system[1].text.includes("city"),
    ],
    [
      "so does a schema whose grammar is too large",
      () => onBedrock(() => "Hi", { server }),
      { output: schemaOf(optional) },
      (body) => !body.outputConfig && body.system[1].text.includes("t29"),
    ],
    [
      "a pattern with lookaround is not sent",
      () => onServer(() => "Hi", { server }),
      { tools: [lookaround] },
      (body) =>
        JSON.stringify(body.tools[0].function.parameters.properties) ===
        '{"n":{"type":"string","description":"(maxLength: 9)"}}',
    ],
    [
      "a call with no text has null content",
      () => onServer(() => "Hi", { id: "claude", server }),
      { tools, messages: silentCall },
      (body) => body.messages[2].content === null && body.messages[2].tool_calls,
    ],
    [
      "every assistant message has reasoning, even another model's",
      () => onServer(() => "Hi", { id: "deepseek-v4", server }),
      {
        tools,
        messages: [
          ...silentCall,
          ...step("openai:deepseek-v4", [
            { type: "reasoning", text: "Hm.", opaque: { field: "reasoning_content" } },
            { type: "text", text: "Paid." },
          ]).slice(0, 1),
          user("And?"),
        ],
      },
      (body) => body.messages[2].reasoning_content === " " && body.messages[4].reasoning_content === "Hm.",
    ],
    [
      "tools past the limit are left out, and a forced one stays",
      () => onServer(() => "Hi", { server }),
      { tools: many(130), toolChoice: { tool: "t129" } },
      (body) =>
        body.tools.length === 128 && body.tool_choice && body.messages[0].content.includes("unavailable: t127, t128."),
    ],
    [
      "a forced call is put in words",
      () => onBedrock(() => "Hi", { id: "us.anthropic.claude-opus-5-5", baseModel: "anthropic.claude-opus-5", server }),
      { tools, toolChoice: { tool: "pay" } },
      (body) => !body.toolConfig.toolChoice && body.system.at(-1).text.includes("must call the tool pay"),
    ],
    [
      "a reasoning effort gives way to tools",
      () => onServer(() => "Hi", { id: "gpt-5.4", requestFields: { reasoning_effort: "low" }, server }),
      { tools },
      (body) => body.tools && body.reasoning_effort !== "low",
    ],
    [
      "so does a model's own default effort",
      () => onServer(() => "Hi", { id: "gpt-5.6", server }),
      { tools },
      (body) => body.tools && body.reasoning_effort === "none",
    ],
    [
      "a model with no tool calling has them in its prompt",
      () => onServer(() => "Hi", { server: { ...server, toolSupport: false } }),
      { tools: many(3) },
      (body) => !body.tools && body.messages[0].content.includes("t2"),
    ],
  ])("%s, with one warning, and it is remembered", async (_, open, prompt, isCured) => {
    const { mock, model, body } = await open();
    expect(await ask(model, prompt)).toMatchObject({ streamed: { text: "Hi" }, warnings: { length: 1 } });
    expect(isCured(body())).toBeTruthy();
    const [refused, cured] = [mock.refusals.length, body()];
    if (!refusalText) expect(refused).toBe(1);

    await ask(model, prompt);
    expect([mock.refusals.length, body()]).toEqual([refused, cured]);
  });

  test.each<[string, (messages: PromptMessage[]) => Partial<Prompt>]>([
    ["instructions", () => ({ system: "Be kind." })],
    ["tools", () => ({ tools: [...tools, tool("look")] })],
    ["earlier messages", (messages) => ({ messages: [user("A summary"), ...messages.slice(1)] })],
  ])("reasoning that is bound to other %s is dropped, in that conversation alone", async (_, change) => {
    const id = "us.anthropic.claude-fable-5-1";
    const { mock, model, body } = await onBedrock(() => ({ reasoning: "Hm.", calls: [{ tool: "pay" }] }), {
      id,
      server,
    });
    const messages = [user("Pay"), ...after(model, await ask(model, { tools, messages: [user("Pay")] }))];
    const changed = { tools, messages, ...change(messages) };
    const cured = await ask(model, changed);
    expect(cured.warnings).toEqual([expect.stringContaining("reasoning is not sent back")]);

    await ask(model, { ...changed, messages: [...changed.messages, ...after(model, cured)] });
    expect(JSON.stringify(body()).split('"signature"')).toHaveLength(refusalText ? 1 : 2);
    await ask(model, { tools, messages });
    expect(JSON.stringify(body())).toContain("signature");
    expect(mock.refusals).toHaveLength(refusalText ? 2 : 1);
  });
});

describe("no refusal is needed for", () => {
  const file = (mediaType: string) => ({ type: "file", mediaType, name: "a", data: Buffer.from("a,b") });
  const address = z.object({ city: z.string() }).meta({ id: "Address" });

  test.each<[string, string, Partial<Prompt>, string]>([
    ["a result with __type", CLAUDE, { messages: withResult({ bill: { __type: "Bill" } }) }, '\\"__type\\":\\"Bill\\"'],
    ["a CSV file in a result", CLAUDE, { messages: withResult({}, [file("text/csv")]) }, '"format":"csv"'],
    ["a forced call on Opus 5.5", "us.anthropic.claude-opus-5-5", { toolChoice: "required" }, "must call"],
    ["a forced call on Sonnet 5.5", "us.anthropic.claude-sonnet-5-5", { toolChoice: "required" }, "must call"],
    ["a forced call on Mythos", "us.anthropic.claude-mythos-5", { toolChoice: "required" }, "must call"],
  ])("%s", async (_, id, prompt, sent) => {
    const { mock, model, body } = await onBedrock(["Hi"], { id });
    await ask(model, { tools, ...prompt });
    expect(JSON.stringify(body())).toContain(sent);
    expect(mock.refusals).toEqual([]);
  });

  test("a described reference in a strict schema", async () => {
    const { mock, model, body } = await onServer(["Hi"]);
    await ask(model, { output: schemaOf(z.object({ home: address.describe("Where they live.") })) });
    expect(body().response_format.json_schema).toMatchObject({
      strict: true,
      schema: { properties: { home: { $ref: "#/$defs/Address" } } },
    });
    expect(mock.refusals).toEqual([]);
  });
});

describe("what one conversation or agent needs does not reach another:", () => {
  test.each([
    ["results as text", withResult({ $odd: 1 }), (body: string) => body.includes('"json":{"$odd"')],
    [
      "files apart from results",
      withResult({}, [{ type: "file", mediaType: "application/pdf", name: "a", data: Buffer.from("%PDF") }]),
      (_: string, { messages }: MockRequest) => messages.some(({ results, files }) => results[0] && files[0]),
    ],
    ["calls as text", withResult({ odd: 1 }), (body: string) => body.includes("toolResult") && body.includes("odd")],
  ])("%s", async (_, messages, isRefused) => {
    const { mock, model, body } = await onBedrock(refusing(isRefused));
    const cured = await ask(model, { tools, messages });
    expect(cured.warnings).toEqual([expect.stringContaining(UNKNOWN)]);

    const sent = mock.requests.length;
    await ask({ ...model }, { tools, messages: [...messages, ...after(model, cured)] });
    await ask(model, { tools, messages: withResult({ total: 12 }) });
    expect(mock.requests).toHaveLength(sent + 2);
    expect(body().messages[2].content[0].toolResult.content).toEqual([{ json: { total: 12 } }]);
  });

  test("an output schema in words", async () => {
    const { model, body } = await onBedrock(refusing((text, { body }) => body.outputConfig && text.includes("odd")));
    await ask(model, { output: schemaOf(z.object({ odd: z.string() })) });
    expect(body().outputConfig).toBeUndefined();
    await ask(model, { output: schemaOf(z.object({ even: z.string() })) });
    expect(JSON.stringify(body().outputConfig)).toContain("even");
  });
});

describe("a tool that is refused in any form", () => {
  const naming = ({ tools }: MockRequest) => {
    const bad = tools.find((name) => name === "t3" || name === "t17");
    return bad ? refuse(`Invalid schema for function '${bad}'.`) : "Hi";
  };

  test.each<[string, MockBehaviour, string]>([
    ["and named", naming, "t3, t17"],
    ["and not named", refusing((_, { tools }) => tools.includes("t3") || tools.includes("t17")), "t3, t17"],
    ["or is over an unknown limit", refusing((_, { tools }) => tools.length > 37), "t37, t38, t39"],
  ])("%s is left out, and the others stay", async (_, behaviour, names) => {
    const { mock, model } = await onServer(behaviour);
    const answered = { streamed: { text: "Hi" }, warnings: [expect.stringContaining(`left out: ${names}.`)] };
    expect(await ask(model, { tools: many(40) })).toMatchObject(answered);
    expect(mock.requests.at(-1)!.tools).toHaveLength(40 - names.split(",").length);
    const sent = mock.requests.length;
    expect(sent).toBeLessThan(24);
    expect(await ask(model, { tools: many(40) })).toMatchObject(answered);
    expect(mock.requests).toHaveLength(sent + 1);
  });

  test("is never left out if it is forced", async () => {
    const prompt = { tools: many(5), toolChoice: { tool: "t3" } };
    const auto = await onServer(naming);
    expect((await ask(auto.model, prompt)).correction).toContain("t3");
    const native = await onServer(naming, { toolCalling: "native" });
    expect((await failure(ask(native.model, prompt))).message).toContain("'t3'");
  });
});

describe("a refusal that nothing cures", () => {
  const prompt: Partial<Prompt> = {
    tools: [tool("pay", schemaOf(z.object({ n: z.int().min(1) })))],
    toolChoice: "required",
    output: schemaOf(z.object({ city: z.string() })),
    messages: [
      user("word ".repeat(1000)),
      step("other:model", [{ type: "text", text: "Ok." }])[0]!,
      ...withResult({ total: 12 }),
    ],
  };

  test("ends with the first message, after few requests that all have the guardrail, and changes nothing", async () => {
    let count = 0;
    const { mock, model, body } = await onBedrock(() => refuse(`No ${++count}.`), {
      guardrail: { id: "g1", version: "1" },
    });
    expect(await failure(ask(model, prompt))).toMatchObject({
      kind: "rejected",
      message: expect.stringContaining("No 1."),
    });
    expect(count).toBeLessThanOrEqual(12);
    expect(mock.requests.filter((request) => !request.body.guardrailConfig)).toEqual([]);
    mock.play(["Hi"]);
    await ask(model, prompt);
    expect(body()).toEqual(mock.requests[0]!.body);
  });

  test("is no outage where another form of the request crashes the server", async () => {
    const { model } = await onServer(({ body }) =>
      refuse(UNKNOWN, JSON.stringify(body).includes('"content":null') ? 500 : 400),
    );
    expect((await failure(ask(model, prompt))).kind).toBe("rejected");
  });

  test("is not concluded from a throttle", async () => {
    const { model } = await onBedrock([refuse(), { fault: "throttle" }]);
    expect((await failure(ask(model, prompt))).kind).toBe("throttled");
  });

  test("costs nothing that the agent asked for if it passes", async () => {
    const { model, body } = await onBedrock([refuse(), "Hi"]);
    expect((await ask(model, { output: prompt.output })).warnings).toBeUndefined();
    expect(body().outputConfig).toBeDefined();
  });

  test("is an overflow if a long result is taken in pieces, and not if one of its words is refused", async () => {
    const messages = withResult({ rows: `${"word ".repeat(1000)}poison${" word".repeat(1000)}` });
    const long = await onBedrock(refusing((body) => body.length > 8000));
    expect((await failure(ask(long.model, { tools, messages }))).kind).toBe("overflow");
    const poisoned = await onBedrock(refusing((body) => body.includes("poison")));
    expect((await failure(ask(poisoned.model, { tools, messages }))).kind).toBe("rejected");
  });

  test("is not taken for an overflow if it passes", async () => {
    const { model } = await onBedrock([refuse(), "OK", "Hi"]);
    expect(textOf(await ask(model, { messages: prompt.messages!.slice(0, 3) }))).toBe("Hi");
  });
});

test("a server that does not know max_tokens gets the newer field, and one that finds it too large does not", async () => {
  const saying = (message: string) => onServer(refusing((_, { body }) => body.max_tokens, message));
  expect(textOf(await ask((await saying("Unknown field `max_tokens`")).model))).toBe("Hi");
  expect((await failure(ask((await saying("max_tokens must be at most 2048")).model))).kind).toBe("rejected");
});

test("a refusal that names stream_options turns it off, and a server error that quotes it does not", async () => {
  const strict = await onServer(refusing((body) => body.includes("stream_options"), "Unknown field: stream_options"));
  expect(textOf(await ask(strict.model))).toBe("Hi");
  expect(strict.mock.requests).toHaveLength(2);

  const broken = await onServer(() => refuse("Crashed on a request with stream_options.", 500));
  expect(await failure(ask(broken.model))).toMatchObject({ kind: "unavailable" });
  expect(broken.mock.requests).toHaveLength(1);
});

test("a refusal that names the cache point turns caching off", async () => {
  const { model } = await onBedrock(refusing((body) => body.includes("cachePoint"), "system.1: cachePoint is unknown"));
  expect((await ask(model, { system: "word ".repeat(9000) })).warnings).toEqual([
    expect.stringContaining("not cached"),
  ]);
});

describe("a 403", () => {
  const flagged = { messages: [user("Something nasty")] };

  test("for flagged input is a block, in any words", async () => {
    const known = await onServer([], { server: { flavour: "openrouter", guardrail: { block: ["nasty"] } } });
    const unknown = await onServer(({ text }) => (text.includes("nasty") ? refuse(UNKNOWN, 403) : "OK"));
    for (const { model } of [known, unknown]) {
      const generation = await ask(model, flagged);
      expect(generation.stop).toBe("blocked");
      expect(textOf(generation)).not.toMatch(/apiKey|nasty/);
    }
  });

  test("for every request is about the key", async () => {
    const { model } = await onServer(() => refuse(UNKNOWN, 403));
    expect(await failure(ask(model, flagged))).toMatchObject({
      kind: "auth",
      message: expect.stringContaining("apiKey"),
    });
  });
});

test("a model with its own generate gets plainer requests too", async () => {
  const model: Model = {
    provider: "acme",
    id: "small",
    options: {},
    async generate({ system, output }) {
      if (output) throw new ModelError("rejected", UNKNOWN);
      return { parts: [{ type: "text", text: system }], stop: "end", usage: NO_USAGE };
    },
  };
  expect(textOf(await ask(model, { output: schemaOf(z.object({ city: z.string() })) }))).toContain("city");
});

describe("what a server drops in silence", () => {
  const ok = step("openai:m", [{ type: "text", text: "Ok." }])[0]!;
  const server = { flavour: "ollama", contextWindow: 4096 } as const;

  test.each([
    ["an old message", [user("word ".repeat(6000)), ok, user("So?")]],
    ["part of the only message", [user("word ".repeat(6000))]],
  ])("%s is an overflow", async (_, messages) => {
    const { model } = await onServer(["What?"], { server });
    expect(await failure(ask(model, { messages }))).toMatchObject({
      kind: "overflow",
      message: expect.stringContaining("OLLAMA_CONTEXT_LENGTH"),
    });
  });

  test("is not assumed of text that takes few tokens, or of a server that does not count", async () => {
    const messages = [user("-".repeat(20_000)), ok, user("So?")];
    for (const count of [({ bytes }: MockRequest) => Math.ceil(bytes / 7), () => 10]) {
      const { model } = await onServer((request) => ({ text: "Hi", usage: { inputTokens: count(request) } }));
      expect(textOf(await ask(model, { messages }))).toBe("Hi");
    }
  });

  test("tools that llama.cpp drops are prompted, before any text is shown", async () => {
    const fenced = '```tool_call\n{"name":"pay","arguments":{}}\n```';
    const reply = ({ system }: MockRequest) => (system.includes("pay") ? fenced : "I cannot.");
    const { mock, model } = await onServer(reply, { id: "smollm2", server: { flavour: "llama.cpp" } });
    expect(await ask(model, { tools })).toMatchObject({
      parts: [{ tool: "pay" }],
      streamed: { text: "" },
      warnings: { length: 1 },
    });
    await ask(model, { tools });
    expect(mock.requests).toHaveLength(3);
  });
});
