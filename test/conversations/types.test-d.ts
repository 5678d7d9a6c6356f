import { type AnswerOf, bedrock, defineAgent, defineConfig, defineTool, handoffTool, type Json } from "outlast";
import { type ConversationEvent, connect } from "outlast/client";
import { createWorker } from "outlast/worker";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const model = bedrock("us.amazon.nova-pro-v1:0");
const get_weather = defineTool({
  description: "Weather.",
  input: z.object({ city: z.string(), days: z.number().default(1) }),
  effect: "read",
  run: ({ city, days }) => ({ city, days }),
});
const config = defineConfig({
  agents: {
    concierge: defineAgent({ model, tools: { get_weather } }),
    grader: defineAgent({ model, output: z.object({ score: z.number() }) }),
    dynamic: defineAgent({ model, tools: async () => ({ get_weather }) }),
  },
});

test("a tool's functions get their types from its schema", () => {
  defineTool({
    ...get_weather,
    run: (input) => expectTypeOf(input).toEqualTypeOf<{ city: string; days: number }>(),
    toModel: undefined,
    reconcile: undefined,
  });
  // @ts-expect-error The schema has no such key.
  defineTool({ description: "A.", input: z.object({ id: z.string() }), effect: "read", run: ({ city }) => city });
  // @ts-expect-error The effect is required.
  defineTool({ description: "A.", input: z.object({}), run: () => 1 });
  // @ts-expect-error A duration has a unit.
  defineTool({ ...get_weather, timeout: "5" });
});

test("a client knows the config's agents", async () => {
  const client = await connect<typeof config>();
  await createWorker({ config });
  // @ts-expect-error There is no such agent.
  client.conversation("conceirge", "a");
  // @ts-expect-error There is no such agent.
  await client.run("conceirge", "Hi");
  (await connect()).conversation("any name, with no config", "a");
});

test("an answer is typed by its agent", async () => {
  const client = await connect<typeof config>();
  expectTypeOf((await client.run("grader", "Grade")).output).toEqualTypeOf<{ score: number }>();
  for (const agent of ["concierge", "dynamic"] as const) {
    const { calls, output } = await client.conversation(agent, "a").ask("Hi");
    expectTypeOf(output).toBeUndefined();
    for (const call of calls) {
      if (call.status === "ok") expectTypeOf(call.input).toEqualTypeOf<{ city: string; days?: number }>();
      else expectTypeOf(call.input).toEqualTypeOf<Json>();
    }
  }
});

test("an answer is typed by every agent that a handoff can reach", async () => {
  const desk = defineAgent({
    model,
    output: z.literal("desk"),
    tools: { to_billing: handoffTool("billing") },
    onResult: ({ answer }) => expectTypeOf(answer?.output).toBeUnknown(),
  });
  const billing = defineAgent({
    model,
    output: z.literal("billing"),
    tools: () => ({ to_desk: handoffTool("desk"), on: handoffTool("concierge") }),
  });
  const served = defineAgent({ model, mcp: { s: { command: "s" } }, tools: { on: handoffTool("grader") } });
  const inline = { model, tools: { on: handoffTool("grader") } };
  const all = defineConfig({ agents: { ...config.agents, desk, billing, served, inline } });
  const client = await connect<typeof all>();
  const { output, calls } = await client.conversation("desk", "a").ask("Hi");
  expectTypeOf(output).toEqualTypeOf<"desk" | "billing" | undefined>();
  for (const call of calls)
    if (call.status === "ok") expectTypeOf(call.tool).toEqualTypeOf<"to_billing" | "to_desk" | "on" | "get_weather">();
  expectTypeOf((await client.run("served", "Hi")).output).toEqualTypeOf<{ score: number } | undefined>();
  expectTypeOf((await client.run("inline", "Hi")).output).toBeUnknown();
  expectTypeOf<AnswerOf<typeof desk>["output"]>().toBeUnknown();
});

test("an event is narrowed by its type", () => {
  const event = {} as ConversationEvent;
  if (event.type === "text_delta") expectTypeOf(event.text).toBeString();
  if (event.type === "call_finished") expectTypeOf(event.cursor).toBeString();
});
