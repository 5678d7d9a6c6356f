import { randomUUID } from "node:crypto";
import { type Agent, ModelError } from "outlast";
import { expect } from "vitest";
import { call, obedient, play, untilRequest } from "../calls/support.ts";
import { turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { everythingIn, inSpan, pathsOf, registerSdk, tool, watchCompletions } from "./support.ts";

const agent = { tools: { first: tool, gated: { ...tool, needsApproval: true } } };

test("a turn counts once across restarts, queries that replay it, and rollovers", async ({ world, defer }) => {
  const sdk = registerSdk(defer);
  const opened = await world({ model: obedient });
  const { chat } = opened;
  const setup = { agent: { ...agent, variants: { terse: { weight: 100 } } }, config: { rolloverEvents: 50 } };
  const old = await opened.addWorker(setup);
  await chat.ask("An earlier turn");
  const steps = [1, 2, 3].map((n) => call("first", { n }));
  const { turn, request } = await inSpan("caller", () => untilRequest(chat, ...steps, call("gated", {})));
  await old.shutdown();
  const fresh = await opened.addWorker(setup);
  await chat.transcript();
  await chat.approve(request.id, { by: "Ann" });
  const answer = await turn.answer();
  await fresh.shutdown();
  const third = await opened.addWorker(setup);
  await chat.transcript();
  await third.shutdown();

  expect((await opened.histories()).length).toBeGreaterThan(1);
  expect(await sdk.counts("outlast.turns", "variant", "outcome")).toEqual({ "terse answered": 2 });
  expect(await sdk.counts("outlast.calls", "tool", "status")).toEqual({ "first ok": 3, "gated ok": 1 });
  expect(await sdk.counts("outlast.requests", "kind")).toEqual({ approval: 1 });
  expect(await sdk.counts("outlast.decisions", "verdict")).toEqual({ approved: 1 });
  const points = await sdk.points();
  expect(points.find(({ name }) => name === "outlast.turn.steps")!.value.sum).toBe(1 + answer.steps);
  expect(new Set(points.flatMap(({ labels }) => (labels.agent ? labels.variant : [])))).toEqual(new Set(["terse"]));
  const paths = pathsOf(sdk.spans()).filter((path) => !path.startsWith("start_turn"));
  expect(paths.filter((path) => !path.startsWith("caller > invoke_agent agent > "))).toEqual([
    "caller",
    "caller > invoke_agent agent",
  ]);
  expect(paths.filter((path) => path.endsWith("chat"))).toHaveLength(answer.steps);
});

test("a workflow task that fails after the turn's end, and is run again by the same process, counts once", async ({
  world,
  defer,
}) => {
  const sdk = registerSdk(defer);
  const opened = await world({ model: ["The last word."] });
  const id = randomUUID();
  const handle = opened.temporal.workflow.getHandle(`agent/${id}`);
  let completions = 0;
  // Temporal refuses to complete a workflow that has a signal waiting.
  const { address } = await watchCompletions(opened.settings.address, defer, async (body) => {
    if (body.includes("The last word.") && ++completions === 1) await handle.signal("ping", {});
  });
  const worker = await opened.addWorker({}, { address });
  await opened.client.run("agent", "Hello", { id });
  await worker.shutdown();

  const { events } = await handle.fetchHistory();
  expect(events!.filter((event) => event.workflowTaskFailedEventAttributes)).toHaveLength(1);
  expect(await sdk.counts("outlast.turns", "outcome")).toEqual({ answered: 1 });
  expect(sdk.named("invoke_agent agent")).toHaveLength(1);
});

test("a turn keeps its trace through a deploy that hands a call back, and through a compaction", async ({
  world,
  defer,
}) => {
  const sdk = registerSdk(defer);
  const opened = await world({ model: obedient });
  const { chat } = opened;
  const [config, modelOptions] = [{ deployGrace: "1ms" as const }, { contextWindow: 8000, maxTokens: 1000 }];
  const old = await opened.addWorker({ agent, config });
  await chat.ask("word ".repeat(8000));
  const { turn, request } = await inSpan("caller", () => untilRequest(chat, call("gated", {})));
  await old.shutdown();
  const fresh = await opened.addWorker({ agent: { tools: { first: tool } }, config, modelOptions });
  await chat.approve(request.id, { by: "Ann" });
  await turn.answer();
  await fresh.shutdown();

  expect(Object.keys(await sdk.counts("outlast.handed_back", "tool"))).toEqual(["gated"]);
  expect(await sdk.counts("outlast.call.errors", "tool", "kind")).toEqual({ "gated unavailable": 1 });
  expect(await sdk.counts("outlast.compactions", "method")).toEqual({ summarize: 1 });
  const summary = sdk.spans().find(({ attributes }) => attributes["outlast.summary"])!;
  expect(summary.parentSpanContext!.spanId).toBe(sdk.named("invoke_agent agent")[1]!.spanContext().spanId);
  expect(summary.spanContext().traceId).toBe(sdk.named("caller")[0]!.spanContext().traceId);
});

test("a worker counts a turn without reading its history", async ({ world, defer }) => {
  const sdk = registerSdk(defer);
  const opened = await world({ model: obedient });
  const { address, methods } = await watchCompletions(opened.settings.address, defer, () => {});
  const worker = await opened.addWorker({ agent }, { address });
  await play(opened, [call("first", {})]);
  await worker.shutdown();

  expect(await sdk.counts("outlast.turns", "outcome")).toEqual({ answered: 1 });
  expect(methods).toContain("RespondWorkflowTaskCompleted");
  expect(methods).not.toContain("GetWorkflowExecutionHistoryReverse");
});

test("neither a model nor a client can invent a label value or a span name", async ({ start, defer }) => {
  const sdk = registerSdk(defer);
  const usage = { inputTokens: 1, outputTokens: 1, cacheReadTokens: 0, cacheWriteTokens: 0 };
  let attempts = 0;
  const generate = async () => {
    if (attempts++ === 0) throw new ModelError("INVENTED" as never, "INVENTED");
    return { parts: [{ type: "text" as const, text: "Hello." }], stop: "INVENTED" as never, usage };
  };
  const custom: Agent = { model: { provider: "own", id: "one", options: { retry: { delay: "1ms" } }, generate } };
  const opened = await start({
    model: [
      { calls: [call("INVENTED_1", {}), call("INVENTED_2", {}), { tool: "first", arguments: "INVENTED" }] },
      { text: "Done.", stop: "INVENTED" },
    ],
    agent,
    config: { agents: { custom } },
  });
  const [error] = await Promise.all([
    turnError(opened.client.run("INVENTED", "Hello")),
    opened.client.run("custom", "Hello"),
    turnError(opened.chat.ask("Hello")),
  ]);
  await opened.worker.shutdown();

  expect(error.reason).toBe("unknown_agent");
  expect(JSON.stringify(await sdk.points())).not.toContain("INVENTED");
  // A conversation's id is the client's own, and a span's attribute makes no series.
  expect(everythingIn(sdk.spans()).replace(/"INVENTED\/[^"]+"/g, "")).not.toContain("INVENTED");
  expect(await sdk.counts("outlast.call.errors", "tool", "kind")).toEqual({
    "(unknown) unknown_tool": 2,
    "first invalid_arguments": 1,
  });
  expect(await sdk.counts("outlast.turns", "agent", "outcome")).toMatchObject({ "(unknown) unknown_agent": 1 });
  expect(await sdk.counts("outlast.model.attempts", "agent", "outcome")).toEqual({
    "custom (other)": 2,
    "agent end": 1,
    "agent rejected": 1,
  });
  expect(sdk.named("execute_tool (unknown)")).toHaveLength(2);
});
