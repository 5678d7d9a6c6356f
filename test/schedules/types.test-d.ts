import { bedrock, defineAgent, defineConfig } from "outlast";
import { connect } from "outlast/client";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

test("an agent's onResult has its output's type, and a client's schedule takes only its agents", async () => {
  const digest = defineAgent({
    model: bedrock("m"),
    output: z.object({ title: z.string() }),
    onResult({ answer, error }) {
      if (!error) expectTypeOf(answer.output).toEqualTypeOf<{ title: string }>();
    },
  });
  const config = defineConfig({ agents: { digest } });
  const { schedules } = await connect<typeof config>();
  await schedules.sync(config);
  await schedules.set("ann", { agent: "digest", cron: "@daily", message: "Go." });
  // @ts-expect-error There is no such agent.
  await schedules.set("ann", { agent: "other", cron: "@daily", message: "Go." });
});
