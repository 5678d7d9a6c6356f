import { expect } from "vitest";
import { z } from "zod";
import { ofType, turnError } from "../../support/events.ts";
import { CLAUDE } from "../../support/harness.ts";
import { inSpan, registerSdk } from "../../telemetry/support.ts";
import { record } from "../recorder.ts";
import { call, obedient, tools } from "../tools.ts";

const NOVA = "us.amazon.nova-pro-v1:0";

let page = 0;
record(
  "rollover",
  {
    config: { rolloverEvents: 60 },
    agent: { instructions: () => "Read on.", idleTimeout: "1s" },
    modelOptions: { contextWindow: 3000, maxTokens: 500 },
    model: ({ system }) =>
      system.startsWith("Summarize") ? "The gist." : { calls: [{ tool: "look", input: { n: ++page } }] },
  },
  async ({ chat, temporal }) => {
    await turnError(chat.ask("Read to the step limit"));
    await temporal.workflow.getHandle(chat.workflowId).result();
  },
);

record(
  "overflow",
  {
    agent: { compaction: "window", limits: { steps: 2 }, onStepLimit: "summarize" },
    model: [call("look"), call("look", "look"), "So far.", { fault: "overflow" }, "Done."],
  },
  async ({ chat }) => {
    await chat.ask("Read");
    await chat.ask("Go on");
    expect(ofType(await chat.transcript(), "compacted")).toHaveLength(1);
    await chat.end();
  },
);

record(
  "refusals",
  {
    agent: { compaction: "window" },
    model: (request) => {
      const isRefused = JSON.stringify(request.body).includes("poison") || request.bytes > 12_000;
      return isRefused ? { fault: { status: 400, message: "Not this." } } : obedient(request);
    },
  },
  async ({ chat }) => {
    await turnError(chat.ask("poison"));
    expect((await chat.ask("Hello")).warnings).toHaveLength(1);
    for (const _ of [1, 2]) await chat.ask("word ".repeat(1200));
    expect(ofType(await chat.transcript(), "compacted")).toHaveLength(1);
    await chat.end();
  },
);

record(
  "summary-warning",
  {
    modelOptions: { contextWindow: 3000, maxTokens: 500 },
    model: ({ system }) =>
      system.startsWith("Summarize")
        ? { fault: { status: 400, message: "This model doesn't support system messages." } }
        : "Noted.",
  },
  async ({ chat }) => {
    for (const _ of [1, 2, 3]) await chat.ask("word ".repeat(720));
    expect(ofType(await chat.transcript(), "warning")).toHaveLength(1);
    await chat.end();
  },
);

record(
  "output",
  {
    agent: { output: z.object({ n: z.number() }), limits: { conversation: { tokens: 1000 } } },
    model: ["No JSON.", { text: '{"n":1}', usage: { inputTokens: 1000 } }],
  },
  async ({ chat }) => {
    expect((await chat.ask("Count")).output).toEqual({ n: 1 });
    expect((await turnError(chat.ask("Again"))).reason).toBe("budget");
    await chat.end();
  },
);

record(
  "invalid-output",
  { agent: { output: z.object({ n: z.number() }) }, model: () => "No JSON." },
  async ({ chat }) => {
    expect((await turnError(chat.ask("Count"))).reason).toBe("invalid_output");
    await chat.end();
  },
);

record(
  "masked",
  {
    modelOptions: { guardrail: { id: "abc123", version: "1" } },
    mock: { guardrail: { mask: ["Alice"] } },
    model: ["It is Alice."],
  },
  async ({ chat }) => {
    expect(await chat.ask("Who is it?")).toMatchObject({ text: "It is {NAME}.", masked: true });
    await chat.end();
  },
);

// It takes ten minutes, which is the wait after which a model is told the time again.
record(
  "long-wait",
  { agent: { tools: { refund: { ...tools.refund, requestTimeout: "601s" } } }, model: obedient },
  async ({ chat }) => {
    await chat.ask("Call refund");
    expect((await chat.export()).entries.filter(({ type }) => type === "time")).toHaveLength(1);
    await chat.end();
  },
);

record(
  "failover",
  { model: (request) => (request.modelId === CLAUDE ? { fault: "throttle" } : obedient(request)) },
  async ({ chat, worker, addWorker, model }) => {
    await worker.shutdown();
    await addWorker({ agent: { tools, model: [model(), model(NOVA)] } });
    await chat.ask("Call look");
    await chat.end();
  },
);

record(
  "telemetry",
  { agent: { variants: { brief: { weight: 100, instructions: "Be brief." } } }, model: obedient },
  async ({ chat, defer }) => {
    const { spans } = registerSdk(defer);
    await chat.ask("Call look");
    await inSpan("request", () => chat.ask("Call pay"));
    expect(spans().length).toBeGreaterThan(4);
    await chat.end();
  },
);
