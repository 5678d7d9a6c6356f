import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import { bedrock } from "../../core/define/bedrock.ts";
import type { FilePart, PromptMessage } from "../../core/define/model.ts";
import { ask, CLAUDE, call, failure, LLAMA, NOVA, onBedrock, PNG, step, textOf, tool, user } from "./support.ts";

const tools = [tool("pay")];
const history = [user("Pay"), ...step("other:model", [call("pay")])];
const ARN = "arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/abc";
const schemaOf = (type: z.ZodType): JsonObject => z.toJSONSchema(type, { io: "input" }) as JsonObject;

describe("tools", () => {
  test("a plain request has no toolConfig and no sampling, and always a token limit", async () => {
    const { model, body } = await onBedrock(["Hi"], { cache: false });
    await ask(model, { system: "" });
    expect(body()).toEqual({
      messages: [{ role: "user", content: [{ text: "Hello" }] }],
      inferenceConfig: { maxTokens: 8192 },
    });
  });

  test.each([{ tools: [] }, { tools, toolChoice: "none" as const }])(
    "history is retold when no call is allowed",
    async (prompt) => {
      const { mock, model, body } = await onBedrock(["Paid"]);
      await ask(model, { messages: history, ...prompt });
      expect(body().toolConfig).toBeUndefined();
      expect(mock.requests[0]!.messages.flatMap(({ texts }) => texts)).toEqual([
        "Pay",
        "[Call c0: pay with {}]",
        '[Call c0 returned: "done"]',
      ]);
    },
  );

  test("illegal names get distinct aliases, which are mapped back", async () => {
    const names = ["crm.find", "crm_find", "crm/find", `billing_${"x".repeat(60)}`, `billing_${"x".repeat(61)}`];
    const { model } = await onBedrock((request) => ({ calls: request.tools.map((name) => ({ tool: name })) }));
    const { parts } = await ask(model, { tools: names.map((name) => tool(name)) });
    expect(parts).toMatchObject(names.map((name) => ({ tool: name })));
  });

  test("a model gets its own call ids back once each, and never another's", async () => {
    const id = "moonshot.kimi-k2-thinking";
    const { mock, model } = await onBedrock(["Done"], { id });
    const steps = [`bedrock:${id}`, `bedrock:${id}`, "openai:x"].flatMap((by, n) =>
      step(by, [call("pay", n < 2 ? "functions.pay:0" : "theirs")], `s${n}_`),
    );
    await ask(model, { tools, messages: [user("Pay"), ...steps] });
    expect(mock.requests[0]!.messages.flatMap(({ calls }) => calls.map((made) => made.id))).toEqual([
      "functions.pay:0",
      "s1_0",
      "s2_0",
    ]);
  });

  test.each([CLAUDE, LLAMA])("arguments reach %s and come back as they were written", async (id) => {
    const input = { none: null, list: [null, [], {}], __type: "a#b", n: 1e21, text: "\u0000é" };
    const { mock, model } = await onBedrock(() => ({ calls: [{ tool: "pay", input }] }), { id });
    const { parts } = await ask(model, { tools });
    await ask(model, { tools, messages: [user("Pay"), ...step(`bedrock:${id}`, parts)] });
    expect(mock.requests[1]!.messages[1]!.calls[0]!.input).toEqual(input);
  });

  test("a whole reply's long numbers keep their digits", async () => {
    const written = '{"id":9007199254740993,"rate":0.10000000000000001}';
    const content = `[{"toolUse":{"toolUseId":"a","name":"pay","input":${written}}}]`;
    const body = `{"output":{"message":{"role":"assistant","content":${content}}},"stopReason":"tool_use"}`;
    const { model } = await onBedrock([{ raw: { body } }], { id: LLAMA });
    const { parts } = await ask(model, { tools });
    expect(parts).toMatchObject([{ arguments: written }]);
  });

  test("a union at a schema's root is merged into one object", async () => {
    const union = z.discriminatedUnion("by", [
      z.object({ by: z.literal("id"), id: z.int() }),
      z.object({ by: z.literal("name"), name: z.string() }),
    ]);
    const { model, body } = await onBedrock(["Hi"]);
    await ask(model, { tools: [tool("find", schemaOf(union))] });
    const { json } = body().toolConfig.tools[0].toolSpec.inputSchema;
    expect(json).toMatchObject({
      type: "object",
      required: ["by"],
      properties: { by: { anyOf: [{ const: "id" }, { const: "name" }] }, id: {}, name: {} },
    });
    expect(json.description).toContain("Must also match");
  });

  test("a tuple of an older draft is rewritten, with the references into it", async () => {
    const point = { type: "array", items: [{ type: "number" }, { $ref: "#/properties/at/items/0" }] };
    const properties = { at: { ...point, additionalItems: false }, items: { const: { items: [1] } } };
    const { model, body } = await onBedrock(["Hi"]);
    await ask(model, { tools: [tool("map", { type: "object", properties })] });
    const prefixItems = [{ type: "number" }, { $ref: "#/properties/at/prefixItems/0" }];
    expect(body().toolConfig.tools[0].toolSpec.inputSchema.json.properties).toEqual({
      at: { type: "array", prefixItems, items: { anyOf: prefixItems }, maxItems: 2 },
      items: properties.items,
    });
  });

  test("an argument whose name Claude refuses is matched by pattern, once it is known to be Claude", async () => {
    const text = { type: "string" };
    const schema = { type: "object", properties: { q: text, "$filter[id]": text }, required: ["$filter[id]"] };
    const adapted = { ...schema, properties: { q: text }, patternProperties: { "^\\$filter\\[id\\]$": text } };
    for (const [options, sent] of [
      [{ id: CLAUDE }, adapted],
      [{ id: CLAUDE, baseModel: "unknown" }, adapted],
      [{ id: NOVA }, schema],
    ] as const) {
      const { model, body } = await onBedrock(["Hi"], options);
      await ask(model, { tools: [tool("list", schema)] });
      expect(body().toolConfig.tools[0].toolSpec.inputSchema.json).toEqual(sent);
    }
  });

  test("Llama gets Converse, a separator turn, and its text through onDelta", async () => {
    const { mock, model } = await onBedrock(["Stopped"], { id: LLAMA });
    const messages = structuredClone(history);
    messages[2]!.parts.push({ type: "text", text: "Stop" });
    expect((await ask(model, { tools, messages })).streamed.text).toBe("Stopped");
    expect(mock.requests[0]).toMatchObject({ operation: "Converse", text: "Stop", messages: { length: 5 } });
  });

  test.each([
    [CLAUDE, {}, { tool: "pay" }, false],
    [CLAUDE, { reasoning: "low" as const }, undefined, true],
    ["deepseek.v3.2", {}, "any", true],
    [LLAMA, {}, undefined, true],
  ])("%s %j is forced as far as it can be, and told the rest", async (id, options, forced, isTold) => {
    const { mock, model } = await onBedrock([{ calls: [{ tool: "pay" }] }], { id, ...options });
    await ask(model, { tools, toolChoice: { tool: "pay" } });
    expect(mock.requests[0]!.toolChoice).toEqual(forced);
    expect(mock.requests[0]!.system.includes("must call the tool pay")).toBe(isTold);
  });
});

describe("toolCalling", () => {
  const fenced = '```tool_call\n{"name":"pay","arguments":{}}\n```';

  test("Gemma is prompted, by its profile", async () => {
    const { mock, model } = await onBedrock([fenced], { id: "google.gemma-3-27b-it" });
    expect((await ask(model, { tools, output: schemaOf(z.object({ a: z.string() })) })).parts).toMatchObject([
      { type: "call", tool: "pay" },
    ]);
    expect(mock.requests[0]!.tools).toEqual([]);
    expect(mock.requests[0]!.body.outputConfig).toBeUndefined();
  });

  test("auto changes to prompted tools when they are refused, and remembers", async () => {
    const { mock, model } = await onBedrock(() => fenced, { server: { toolSupport: false } });
    for (const _ of [1, 2]) expect((await ask(model, { tools })).parts).toMatchObject([{ type: "call", tool: "pay" }]);
    expect(mock.refusals).toHaveLength(1);
  });

  test("native never does, and names the fix", async () => {
    const { model } = await onBedrock([], { toolCalling: "native", server: { toolSupport: false } });
    expect(await failure(ask(model, { tools }))).toMatchObject({
      kind: "rejected",
      message: expect.stringContaining('"prompt"'),
    });
  });

  test("a native model's call in plain text is corrected", async () => {
    const { model } = await onBedrock([fenced]);
    expect((await ask(model, { tools })).correction).toContain("pay");
  });
});

describe("profiles", () => {
  const server = { aliases: { [ARN]: "meta.llama3-3-70b-instruct-v1:0" } };
  const image: PromptMessage = {
    role: "user",
    parts: [{ type: "file", mediaType: "image/png", name: "a.png", data: PNG }],
  };

  test("what an unknown model refuses is learnt once, with a warning", async () => {
    const { mock, model } = await onBedrock(() => "Hi", { id: ARN, server });
    expect((await ask(model, { tools, messages: [image] })).warnings).toHaveLength(2);
    expect((await ask(model, { tools, messages: [image] })).warnings).toBeUndefined();
    expect(mock.refusals).toHaveLength(2);
  });

  test("baseModel gives an ARN its family's rules", async () => {
    const { mock, model } = await onBedrock(["Hi"], { id: ARN, server, baseModel: server.aliases[ARN] });
    await ask(model, { tools, messages: [image] });
    expect(mock.refusals).toEqual([]);
  });

  test("an override stands, even when it is refused", async () => {
    const { model } = await onBedrock([], { id: LLAMA, profile: { tools: "streamed" } });
    expect((await failure(ask(model, { tools }))).message).toContain("streaming mode");
  });
});

describe("reasoning", () => {
  const thoughtful = { reasoning: ["First  this.\n", { redacted: "secret" }], calls: [{ tool: "pay" }] };

  test("is streamed, and goes back intact to its own model alone", async () => {
    const { mock, model, body } = await onBedrock([thoughtful, "Paid", "Paid"], { reasoning: "low" });
    const first = await ask(model, { tools });
    expect(first.streamed.reasoning).toBe("First  this.\n");
    const messages = [user("Hello"), ...step(`bedrock:${CLAUDE}`, first.parts)];

    await ask(model, { tools, messages });
    const [signed, redacted] = first.parts as any[];
    expect(body().messages[1].content.slice(0, 2)).toEqual([
      { reasoningContent: { reasoningText: { text: "First  this.\n", signature: signed.opaque.signature } } },
      { reasoningContent: { redactedContent: redacted.opaque.redacted } },
    ]);
    expect(body().additionalModelRequestFields).toEqual({ thinking: { type: "enabled", budget_tokens: 1024 } });

    await ask(bedrock("us.anthropic.claude-sonnet-5", { endpoint: mock.url }), { tools, messages });
    expect(JSON.stringify(body())).not.toContain("reasoningContent");
  });

  test("pauses while another model's calls are answered, and resumes with the next turn", async () => {
    const { model, body } = await onBedrock(["Paid", "Welcome"], {
      reasoning: { budgetTokens: 2000 },
      requestFields: { extra: 1 },
    });
    const { parts } = await ask(model, { tools, messages: history });
    expect(body().additionalModelRequestFields).toEqual({ extra: 1 });
    await ask(model, { tools, messages: [...history, step(`bedrock:${CLAUDE}`, parts)[0]!, user("Thanks")] });
    expect(body().additionalModelRequestFields).toEqual({
      extra: 1,
      thinking: { type: "enabled", budget_tokens: 2000 },
    });
  });

  test.each([
    ["us.anthropic.claude-sonnet-5", { thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
    ["us.amazon.nova-2-lite-v1:0", { reasoningConfig: { type: "enabled", maxReasoningEffort: "high" } }],
    ["openai.gpt-oss-20b-1:0", { reasoning_effort: "high" }],
  ])("is asked of %s in its own words", async (id, fields) => {
    const { model, body } = await onBedrock(["Hi"], { id, reasoning: "high" });
    await ask(model);
    expect(body().additionalModelRequestFields).toEqual(fields);
  });
});

describe("caching", () => {
  const system = "Follow the house rules. ".repeat(400);

  test("each step reads all that the step before it wrote", async () => {
    const { model } = await onBedrock(() => ({ calls: [{ tool: "pay" }] }));
    const messages: PromptMessage[] = [user("Pay")];
    let cached = 0;
    for (const n of [0, 1, 2, 3]) {
      const { usage, parts } = await ask(model, { system, tools, messages });
      expect(usage.cacheReadTokens).toBe(cached);
      expect(usage.cacheWriteTokens).toBeGreaterThan(0);
      cached += usage.cacheWriteTokens;
      messages.push(...step(`bedrock:${CLAUDE}`, parts, `s${n}_`));
    }
  });

  test.each([
    [{}, 4],
    [{ id: NOVA }, 2],
    [{ id: LLAMA }, 0],
    [{ cache: false }, 0],
  ])("%j gets %d cache points", async (options, count) => {
    const { model, body } = await onBedrock(["Hi"], options);
    await ask(model, { tools, messages: history });
    expect(JSON.stringify(body()).split('"cachePoint"')).toHaveLength(count + 1);
  });

  test("a lifetime is sent", async () => {
    const { model, body } = await onBedrock(["Hi"], { cache: "1h" });
    await ask(model);
    expect(body().system[1]).toEqual({ cachePoint: { type: "default", ttl: "1h" } });
  });
});

describe("files", () => {
  const file = (name: string, mediaType: FilePart["mediaType"]): FilePart => ({
    type: "file",
    name,
    mediaType,
    data: mediaType === "image/png" ? PNG : Buffer.from("a,b"),
  });
  const files = [
    file("q1.pdf", "application/pdf"),
    file("q1/pdf", "application/pdf"),
    file("表", "text/csv"),
    file("a.png", "image/png"),
  ];

  test("documents get legal and distinct names", async () => {
    const { mock, model } = await onBedrock(["Read"]);
    await ask(model, { messages: [{ role: "user", parts: files }] });
    expect(mock.requests[0]!.messages[0]!.files.map(({ name }) => name)).toEqual([
      "q1 pdf",
      "q1 pdf (2)",
      "document",
      undefined,
    ]);
  });

  test("a model that takes none gets text files as text, and a note for the rest", async () => {
    const { mock, model } = await onBedrock(["Read"], { id: "us.amazon.nova-micro-v1:0" });
    expect(textOf(await ask(model, { messages: [{ role: "user", parts: files }] }))).toBe("Read");
    const { texts } = mock.requests[0]!.messages[0]!;
    expect(texts[2]).toContain("a,b");
    expect(texts[3]).toMatch(/"a.png".*left out/);
  });
});

describe("structured output", () => {
  test("is enforced with a closed schema, and its bounds are put in words", async () => {
    const { mock, model, body } = await onBedrock(['{"n":1}']);
    await ask(model, { tools, output: schemaOf(z.object({ minimum: z.object({ n: z.number().min(1) }) })) });
    const closed = { type: "object", additionalProperties: false };
    expect(JSON.parse(body().outputConfig.textFormat.structure.jsonSchema.schema)).toEqual({
      ...closed,
      required: ["minimum"],
      properties: { minimum: { ...closed, required: ["n"], properties: { n: { type: "number" } } } },
    });
    expect(mock.requests[0]!.system).toContain('"minimum":1');
  });

  const tree: z.ZodType = z.object({ children: z.array(z.lazy(() => tree)) });
  test.each([
    ["a model without it", NOVA, z.object({ a: z.string() })],
    ["a record", CLAUDE, z.object({ a: z.record(z.string(), z.number()) })],
    ["a recursive type", CLAUDE, tree],
    ["any value", CLAUDE, z.object({ a: z.unknown() })],
    ["an array", CLAUDE, z.array(z.string())],
  ])("is only an instruction for %s", async (_, id, type) => {
    const { mock, model, body } = await onBedrock(["{}"], { id });
    await ask(model, { output: schemaOf(type) });
    expect(body().outputConfig).toBeUndefined();
    expect(mock.requests[0]!.system).toContain(JSON.stringify(schemaOf(type)));
  });
});
