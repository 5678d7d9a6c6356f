import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { openModel } from "../../models/index.ts";
import { ask, expectAbort, failure, LLAMA, onBedrock, startMock, textOf, tool } from "./support.ts";

const tools = [tool("search")];

describe("stop reasons", () => {
  test.each([
    ["end_turn", "end"],
    ["tool_use", "end"],
    ["stop_sequence", "end"],
    ["max_tokens", "length"],
    ["content_filtered", "blocked"],
  ])("%s is %s", async (reason, stop) => {
    const { model } = await onBedrock([{ text: "Well", stop: reason }]);
    expect(await ask(model)).toMatchObject({ stop });
  });

  test.each([
    ["malformed_tool_use", "malformed"],
    ["malformed_model_output", "malformed"],
    ["model_context_window_exceeded", "overflow"],
    ["something_new", "rejected"],
  ])("%s throws %s", async (stop, kind) => {
    const { model } = await onBedrock([{ text: "Well", stop }]);
    expect((await failure(ask(model))).kind).toBe(kind);
  });

  test("calls count even when the model says that its turn ended", async () => {
    const { model } = await onBedrock([{ calls: [{ tool: "search" }], stop: "end_turn" }]);
    expect((await ask(model, { tools })).parts).toMatchObject([{ type: "call", tool: "search", arguments: "" }]);
  });

  test("only the call that the token limit cut is flagged, and it is not repaired", async () => {
    const calls = [
      { tool: "search", input: { filter: "a" } },
      { tool: "search", arguments: '{"filter":"sta' },
    ];
    const { model } = await onBedrock([{ calls, stop: "max_tokens" }]);
    const [whole, cut] = (await ask(model, { tools })).parts;
    expect(whole).not.toHaveProperty("cutOff");
    expect(cut).toMatchObject({ arguments: '{"filter":"sta', cutOff: true });
  });

  test("a filtered reply keeps none of its calls", async () => {
    const { model } = await onBedrock([{ calls: [{ tool: "search" }], stop: "content_filtered" }]);
    expect((await ask(model, { tools })).parts).toEqual([{ type: "text", text: expect.stringContaining("filter") }]);
  });
});

describe.each([
  ["streamed", {}],
  ["unstreamed", { id: LLAMA }],
])("faults, %s", (_, options) => {
  test.each([
    ["throttle", "throttled"],
    ["unavailable", "unavailable"],
    ["internal", "unavailable"],
    ["timeout", "unavailable"],
    ["overflow", "overflow"],
    ["denied", "auth"],
    ["bad_credentials", "auth"],
    ["cut", "unavailable"],
    ["exception", "unavailable"],
    ["half_frame", "unavailable"],
    ["bad_crc", "unavailable"],
    ["reset", "unavailable"],
    ["drop", "unavailable"],
  ] as const)("%s is %s, is tried once, and leaves the next request working", async (fault, kind) => {
    const { mock, model } = await onBedrock([{ text: "Good mor", fault }, "Good morning"], options);
    expect((await failure(ask(model, { tools }))).kind).toBe(kind);
    expect(mock.requests).toHaveLength(1);
    expect((await ask(model, { tools })).streamed.text).toBe("Good morning");
  });

  test.each(["stall", "hang"] as const)("an abort ends a %s with the signal's reason, and hangs up", async (fault) => {
    await expectAbort(await onBedrock([{ text: "Good mor", fault }], options));
  });
});

describe("errors", () => {
  test.each([
    [{ exception: "throttlingException" }, "throttled"],
    [{ exception: "throttlingException", first: true }, "throttled"],
    [{ exception: "serviceUnavailableException" }, "unavailable"],
    [{ exception: "brandNewException" }, "unavailable"],
    [{ exception: "validationException", message: "No." }, "rejected"],
    [{ exception: "validationException", message: "Input is too long for requested model.", first: true }, "overflow"],
    [{ status: 429, type: "ThrottlingException", message: "Too many input tokens, please wait." }, "throttled"],
    [{ status: 400, type: "ServiceQuotaExceededException" }, "throttled"],
    [{ status: 429, type: "ModelNotReadyException" }, "unavailable"],
    [
      { status: 424, type: "ModelErrorException", message: "Model produced invalid sequence as part of ToolUse" },
      "malformed",
    ],
    [{ status: 400, type: "ValidationException", message: "prompt is too long: 9 tokens > 8 maximum" }, "overflow"],
    [
      { status: 400, type: "ValidationException", message: "input length and `max_tokens` exceed context limit" },
      "overflow",
    ],
    [{ status: 400, type: "ValidationException", message: "too many total text bytes" }, "overflow"],
    [{ status: 400, message: "This model's maximum context length is 8 tokens" }, "overflow"],
    [{ status: 404, type: "ResourceNotFoundException" }, "auth"],
  ])("%j is %s", async (fault, kind) => {
    const { model } = await onBedrock([{ text: "Well", fault }]);
    expect((await failure(ask(model))).kind).toBe(kind);
  });

  test("a proxy's error page is classified by its status", async () => {
    const { model } = await onBedrock([{ raw: { status: 502, body: "<html>Bad gateway</html>" } }]);
    expect(await failure(ask(model))).toMatchObject({ kind: "unavailable", message: expect.stringContaining("502") });
  });

  test("Retry-After is passed on", async () => {
    const { model } = await onBedrock([{ fault: { status: 429, type: "ThrottlingException", retryAfter: 7 } }]);
    expect((await failure(ask(model))).retryAfterMs).toBe(7000);
  });

  test.each([
    ["no-such-model", "Check the model id"],
    ["anthropic.claude-sonnet-4-5-20250929-v1:0", "inference profile"],
  ])("the id %s gets its fix", async (id, fix) => {
    const { model } = await onBedrock([], { id });
    expect(await failure(ask(model))).toMatchObject({ kind: "auth", message: expect.stringContaining(fix) });
  });

  test.each([
    [{ id: "us.amazon.nova-pro-v1:0", maxTokens: 20_000 }, "Lower maxTokens"],
    [{ id: "us.anthropic.claude-sonnet-5", temperature: 0 }, "Remove temperature"],
  ])("an option that the model refuses gets its fix: %j", async (options, fix) => {
    const { model } = await onBedrock([], options);
    expect(await failure(ask(model))).toMatchObject({ kind: "auth", message: expect.stringContaining(fix) });
  });

  test("an endpoint that is down is unavailable", async () => {
    const { mock, model } = await onBedrock([]);
    await mock.close();
    expect(await failure(ask(model))).toMatchObject({
      kind: "unavailable",
      message: expect.stringContaining("ECONNREFUSED"),
    });
    await startMock(["Back"], { port: Number(new URL(mock.url).port) });
    expect(textOf(await ask(model))).toBe("Back");
  });
});

describe("guardrails", () => {
  const options = {
    guardrail: { id: "abc123", version: "2" },
    server: { guardrail: { block: ["turnip"], mask: ["Alice"] } },
  };
  const signal = new AbortController().signal;

  test.each([{}, { id: LLAMA }])("masking is an answer, and the trace goes nowhere (%j)", async (family) => {
    const { model, body } = await onBedrock(["Ask Alice."], { ...options, ...family });
    const generation = await ask(model, { tools });
    expect(generation).toMatchObject({ stop: "end", masked: true, parts: [{ text: "Ask {NAME}." }] });
    expect(inspect(generation, { depth: null })).not.toContain("Alice");
    expect(body().guardrailConfig).toMatchObject({ guardrailIdentifier: "abc123", guardrailVersion: "2" });
  });

  test("a block wins over masking, and keeps no call", async () => {
    const { model } = await onBedrock([{ text: "Alice's turnip", calls: [{ tool: "search" }] }], options);
    const generation = await ask(model, { tools });
    expect(generation).toMatchObject({ stop: "blocked", parts: [{ text: expect.stringContaining("Sorry") }] });
    expect(inspect(generation, { depth: null })).not.toMatch(/Alice|turnip/);
  });

  test("an intervention with no trace is a block", async () => {
    const { model } = await onBedrock([{ text: "No.", stop: "guardrail_intervened" }]);
    expect(await ask(model)).toMatchObject({ stop: "blocked", parts: [{ text: "No." }] });
  });

  test("a response that breaks inside the trace does not quote it", async () => {
    const body = '{"trace":{"guardrail":{"modelOutput":[Alice';
    const { model } = await onBedrock([{ raw: { body } }], { ...options, id: LLAMA });
    expect(inspect(await failure(ask(model, { tools })), { depth: null, showHidden: true })).not.toContain("Alice");
  });

  test("guard passes, masks and blocks, and throws when the guardrail is out of reach", async () => {
    const { mock, model, body } = await onBedrock([], structuredClone(options));
    const guard = (await openModel(model)).guard!;
    expect(await guard("Hello", "arguments", signal)).toEqual({ action: "pass" });
    expect(await guard("Hi Alice", "result", signal)).toEqual({ action: "masked", text: "Hi {NAME}" });
    expect([body(0).source, body(1).source]).toEqual(["OUTPUT", "INPUT"]);
    expect(await guard("Alice's turnip", "result", signal)).toMatchObject({ action: "blocked" });
    mock.guardrail.unreachable = true;
    expect((await failure(guard("Hello", "result", signal))).kind).toBe("unavailable");
  });

  test("there is no guard without a guardrail", async () => {
    expect((await openModel((await onBedrock([])).model)).guard).toBeUndefined();
  });
});
