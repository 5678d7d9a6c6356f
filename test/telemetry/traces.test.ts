import { api, tracing } from "@opentelemetry/sdk-node";
import { agentTool, ToolError } from "outlast";
import { expect } from "vitest";
import { call, obedient, plan, play, untilRequest } from "../calls/support.ts";
import { READ, startServer } from "../mcp/support.ts";
import { turnError } from "../support/events.ts";
import { CLAUDE, test } from "../support/harness.ts";
import { bytesOf } from "../support/history.ts";
import { everythingIn, inSpan, pathsOf, registerSdk, setEnv, tool } from "./support.ts";

const secret = { note: "SECRET" };
const refuse = () => Promise.reject(new ToolError("No order for SECRET."));

test("one trace runs from the caller to each model call, tool, wait, sub-agent and MCP server", async ({
  world,
  defer,
}) => {
  const sdk = registerSdk(defer);
  const server = await startServer(defer, { remote: READ });
  const opened = await world({ model: obedient });
  const worker = await opened.addWorker({
    modelOptions: { price: { input: 3, output: 15 } },
    agent: {
      instructions: "Keep SECRET.",
      mcp: { files: { url: server.url, headers: { authorization: "Bearer SECRET-key" } } },
      beforeTurn: async ({ call }) => void (await call("hidden", secret)),
      tools: {
        hidden: { ...tool, hidden: true },
        query: { ...tool, run: () => inSpan("SELECT", () => "SECRET") },
        broken: { ...tool, run: refuse },
        gated: { ...tool, needsApproval: true },
        slow: { ...tool, background: { after: "1m" } },
        helper: agentTool({ model: opened.model(), tools: { inner: tool } }, { description: "Helps." }),
      },
    },
  });
  const calls = ["query", "broken", "gated", "slow", "remote"].map((name) => call(name, secret));
  const helper = call("helper", { task: plan(call("inner", secret)) });
  const { turn, request } = await inSpan("POST /chat", () => untilRequest(opened.chat, [...calls, helper], "SECRET"));
  await opened.chat.approve(request.id, { by: "SECRET" });
  const answer = await turn.answer();
  await worker.shutdown();

  const top = "POST /chat > invoke_agent agent";
  const sub = "execute_tool helper > invoke_agent agent.helper";
  const below = [
    ...["start_turn agent", "beforeTurn agent", "execute_tool hidden", "beforeTurn agent", "chat", "chat"],
    ...["execute_tool query", "execute_tool query > SELECT", "execute_tool broken", "execute_tool slow"],
    ...["execute_tool gated", "await_approval gated", "execute_tool gated", "execute_tool remote"],
    ...["execute_tool helper", sub, `${sub} > chat`, `${sub} > execute_tool inner`, `${sub} > chat`],
  ];
  expect(pathsOf(sdk.spans())).toEqual(["POST /chat", top, ...below.map((path) => `${top} > ${path}`)].sort());
  expect(everythingIn(sdk.spans())).not.toContain("SECRET");

  const traceparentOf = (name: string) => {
    const { traceId, spanId } = sdk.named(name)[0]!.spanContext();
    return `00-${traceId}-${spanId}-01`;
  };
  const sent = (method: string) => server.seen.find((each) => each.method === method)!.params._meta.traceparent;
  expect(sent("tools/call")).toBe(traceparentOf("execute_tool remote"));
  expect(sent("tools/list")).toBe(traceparentOf("start_turn agent"));

  const conversation = { "gen_ai.conversation.id": opened.chat.workflowId, "gen_ai.agent.name": "agent" };
  const model = { "gen_ai.provider.name": "aws.bedrock", "gen_ai.request.model": CLAUDE };
  expect(sdk.named("invoke_agent agent")[0]!.attributes).toMatchObject({
    ...conversation,
    ...model,
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.usage.output_tokens": answer.usage.outputTokens,
    "outlast.cost": answer.usage.cost,
    "outlast.turn.steps": 2,
  });
  expect(sdk.named(`chat ${CLAUDE}`)[0]).toMatchObject({
    kind: api.SpanKind.CLIENT,
    attributes: { ...conversation, ...model, "gen_ai.response.finish_reasons": ["tool_call"], "outlast.step": 1 },
  });
  expect(sdk.named("execute_tool broken")[0]).toMatchObject({
    status: { code: api.SpanStatusCode.ERROR },
    attributes: { "error.type": "failed", "gen_ai.tool.call.id": answer.calls[1]!.id },
  });
  expect(sdk.named("execute_tool remote")[0]!.attributes["mcp.method.name"]).toBe("tools/call");

  const ok = Object.fromEntries(
    ["hidden", "query", "gated", "slow", "remote", "helper"].map((name) => [`${name} ok`, 1]),
  );
  expect(await sdk.counts("outlast.calls", "tool", "status")).toEqual({ ...ok, "inner ok": 1, "broken error": 1 });
  expect(await sdk.counts("outlast.turns", "agent")).toEqual({ agent: 1, "agent.helper": 1 });
  expect((await sdk.counts("outlast.tool.duration_seconds", "tool")).gated).toBe(1);
});

test("content and error messages are in spans once that is asked for", async ({ start, defer }) => {
  const sdk = registerSdk(defer);
  setEnv(defer, { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true" });
  const tools = { big: { ...tool, run: () => "x".repeat(20_000) }, broken: { ...tool, run: refuse } };
  const opened = await start({ model: obedient, agent: { instructions: "Be brief.", tools } });
  await play(opened, [[call("big", secret), call("broken", {})], "Goodbye."]);

  const { attributes } = sdk.named(`chat ${CLAUDE}`)[1]!;
  const json = (name: string) => JSON.parse(attributes[`gen_ai.${name}`] as string);
  expect(json("system_instructions")[0].content).toContain("Be brief.");
  expect(json("input.messages").map(({ role }: any) => role)).toEqual(["user", "assistant", "user"]);
  expect(json("input.messages")[2].parts[0].response).toMatch(/^x{8191}…$/);
  expect(json("output.messages")).toEqual([
    { role: "assistant", parts: [{ type: "text", content: "Goodbye." }], finish_reason: "stop" },
  ]);
  expect(sdk.named("execute_tool big")[0]!.attributes["gen_ai.tool.call.arguments"]).toBe('{"note":"SECRET"}');
  expect(sdk.named("execute_tool broken")[0]!.status.message).toBe("No order for SECRET.");
});

test("a turn with no caller's span is sampled as a whole, and a dropped one is still counted", async ({
  start,
  defer,
}) => {
  let roots = 0;
  const { RECORD_AND_SAMPLED, NOT_RECORD } = tracing.SamplingDecision;
  const root = { shouldSample: () => ({ decision: roots++ === 0 ? RECORD_AND_SAMPLED : NOT_RECORD }) };
  const sdk = registerSdk(defer, { sampler: new tracing.ParentBasedSampler({ root }) });
  const { chat, worker } = await start({ model: [{ fault: "throttle" }, "One.", "Two."] });
  await chat.ask("Sampled");
  await chat.ask("Dropped");
  await worker.shutdown();

  const turn = "start_turn agent > invoke_agent agent";
  expect(pathsOf(sdk.spans())).toEqual(["start_turn agent", turn, `${turn} > chat`, `${turn} > chat`]);
  expect(roots).toBe(2);
  expect(await sdk.counts("outlast.model.attempts", "outcome")).toEqual({ throttled: 1, end: 2 });
  expect(await sdk.counts("outlast.turns", "outcome")).toEqual({ answered: 2 });
});

test("a turn whose agent cannot be prepared is an error in its caller's trace", async ({ start, defer }) => {
  const sdk = registerSdk(defer);
  const { chat, worker } = await start({ agent: { instructions: () => "x".repeat(2_000_000) } });
  await inSpan("caller", () => turnError(chat.ask("Hello")));
  await worker.shutdown();

  const turn = "caller > invoke_agent agent";
  expect(pathsOf(sdk.spans())).toEqual(["caller", turn, `${turn} > start_turn agent`]);
  expect(sdk.named("invoke_agent agent")[0]!.attributes["error.type"]).toBe("agent_failed");
});

test("a span processor that throws changes no outcome", async ({ start, defer }) => {
  const fail = () => {
    throw new Error("This processor is meant to fail.");
  };
  const done = async () => {};
  registerSdk(defer, { spanProcessors: [{ onStart() {}, onEnd: fail, forceFlush: done, shutdown: done }] });
  const opened = await start({ model: obedient, agent: { tools: { pay: { ...tool, effect: "once" } } } });
  expect((await play(opened, [call("pay", {})])).statuses).toEqual(["ok"]);
});

test("tracing adds no activity and little history, and leaves no mark when it is off", async ({ start, defer }) => {
  const opened = await start({ model: obedient, agent: { tools: { tool } } });
  const payloads = async () => {
    const { chat } = await play(opened, [call("tool", { n: 1 }), call("tool", { n: 2 })]);
    const [history] = await opened.histories(chat);
    const inputs = history!.events!.flatMap(
      (event) => event.activityTaskScheduledEventAttributes?.input?.payloads ?? [],
    );
    return { sizes: inputs.map(({ data }) => data!.length), text: bytesOf(history!).toString() };
  };
  const off = await payloads();
  registerSdk(defer);
  const on = await payloads();

  expect(off.text).not.toMatch(/telemetry|trace/);
  expect(on.sizes.map((size, index) => size - off.sizes[index]!)).toEqual([80, 80, 80, 80, 80]);
});
