import { activityTool, bedrock, defineAgent, defineConfig } from "outlast";
import { type RunAgent, runAgent } from "outlast/workflow";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const model = bedrock("model");
const config = defineConfig({
  agents: { triage: defineAgent({ model, output: z.object({ urgent: z.boolean() }) }), chat: defineAgent({ model }) },
});

test("runAgent is typed by the config", async () => {
  const run = runAgent as RunAgent<typeof config>;
  expectTypeOf((await run("triage", "Hi.")).output).toEqualTypeOf<{ urgent: boolean }>();
  expectTypeOf((await runAgent<typeof config, "triage">("triage", "Hi.")).output).toEqualTypeOf<{ urgent: boolean }>();
  expectTypeOf((await runAgent("any", "Hi.")).text).toBeString();
  // @ts-expect-error The config has no such agent.
  await runAgent<typeof config>("billing", "Hi.");
});

test("a foreign tool's functions are typed by its schema", () => {
  activityTool({
    description: "Charge.",
    input: z.object({ cents: z.int() }),
    effect: "once",
    activity: "charge",
    taskQueue: "billing",
    needsApproval: (input) => expectTypeOf(input).toEqualTypeOf<{ cents: number }>(),
  });
});
