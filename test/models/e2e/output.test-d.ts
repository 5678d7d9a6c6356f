import { bedrock, defineAgent, defineConfig } from "outlast";
import { connect } from "outlast/client";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

test("an answer's output has the type that the agent's schema parses to", async () => {
  const model = bedrock("us.amazon.nova-pro-v1:0");
  const planner = defineAgent({ model, output: z.object({ days: z.int().default(1) }) });
  const config = defineConfig({ agents: { planner, talker: defineAgent({ model }) } });
  const client = await connect<typeof config>();
  expectTypeOf((await client.run("planner", "Plan")).output).toEqualTypeOf<{ days: number }>();
  expectTypeOf((await client.run("talker", "Hi")).output).toEqualTypeOf<undefined>();
});
