import { type Answer, defineAgent, defineConfig, defineTool, openaiCompatible, TurnError } from "outlast";
import { connect } from "outlast/client";
import { startDevServer } from "outlast/testing";
import { createWorker } from "outlast/worker";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { MODEL } from "../scripts/live-model/install.ts";
import { CONTEXT_WINDOW, serveModel } from "../scripts/live-model/server.ts";

const MODES = ["native", "prompt"] as const;
/** What a weak model may fairly cause. Any other reason points at a request or a reply that we mishandled. */
const MODEL_FAULTS = ["step_limit", "output_limit", "invalid_calls", "invalid_output", "repeating"];

const cleanups: (() => Promise<unknown>)[] = [];
const cities: string[] = [];
let client: Awaited<ReturnType<typeof connect>>;

const get_weather = defineTool({
  description: "Current weather in a city.",
  input: z.object({ city: z.string() }),
  effect: "read",
  run: ({ city }) => {
    cities.push(city);
    return { sky: "rain", celsius: 9 };
  },
});

beforeAll(async () => {
  const { baseURL, stop } = await serveModel();
  cleanups.push(stop);
  const temporal = await startDevServer();
  cleanups.push(() => temporal.stop());

  const agents = MODES.flatMap((toolCalling) => {
    const options = { baseURL, toolCalling, contextWindow: CONTEXT_WINDOW, maxTokens: 100, temperature: 0 };
    const base = {
      model: openaiCompatible(MODEL, options),
      instructions: "Answer in one sentence.",
      limits: { steps: 3 },
    };
    return [
      [`${toolCalling}_chat`, defineAgent({ ...base, tools: { get_weather } })],
      [`${toolCalling}_forced`, defineAgent({ ...base, tools: { get_weather }, toolChoice: "required" })],
      [`${toolCalling}_typed`, defineAgent({ ...base, output: z.object({ capital: z.string() }) })],
    ];
  });
  const settings = { address: temporal.address, taskQueue: "live-model" };
  const worker = await createWorker({ config: defineConfig({ agents: Object.fromEntries(agents) }), ...settings });
  const running = worker.run();
  cleanups.push(() => Promise.all([worker.shutdown(), running]));
  client = await connect(settings);
  cleanups.push(() => client.close());
});

afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

describe.each(MODES)("with toolCalling %s, every turn ends in a typed outcome", (mode) => {
  test.each([
    ["chat", ["What is the capital of France?", "What is the weather in Tokyo?", "Thank you."]],
    ["forced", ["What is the weather in Oslo?", "And in Lima?"]],
    ["typed", ["What is the capital of Italy?"]],
  ])("in a %s conversation", async (kind, messages) => {
    const chat = client.conversation(`${mode}_${kind}`, "live");
    for (const message of messages) {
      cities.length = 0;
      const outcome = await chat.ask(message).catch((error: unknown) => {
        if (error instanceof TurnError) return error;
        throw error;
      });
      const failed = outcome instanceof TurnError;
      const { text, output, calls, steps, usage } = (failed ? outcome.partial : outcome) as Answer;
      console.log(JSON.stringify({ mode, message, outcome: failed ? outcome.reason : "answer", steps, text, calls }));

      if (failed) expect(MODEL_FAULTS, outcome.message).toContain(outcome.reason);
      else if (kind === "typed") expect(output).toEqual({ capital: expect.any(String) });
      expect(usage.outputTokens).toBeGreaterThan(0);
      expect(calls.filter((call) => call.status === "running")).toEqual([]);
      expect(cities).toHaveLength(calls.filter((call) => call.status === "ok").length);
    }
    await chat.end();
  });
});
