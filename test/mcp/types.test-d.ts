import { bedrock, defineAgent, defineConfig, defineTool, type Json } from "outlast";
import { connect } from "outlast/client";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const model = bedrock("model");
const ours = defineTool({ description: "Ours.", input: z.object({}), effect: "read", run: () => 1 });

test("hooks know the answer's type, and may return nothing", async () => {
  const agent = defineAgent({
    model,
    output: z.object({ digest: z.string() }),
    async beforeTurn({ call }) {
      expectTypeOf(await call("recall")).toEqualTypeOf<Json>();
    },
    afterTurn: ({ answer }) => expectTypeOf(answer?.output).toEqualTypeOf<{ digest: string } | undefined>(),
  });
  const config = defineConfig({ agents: { agent }, credentials: async ({ id }, server) => `${id}@${server}` });
  const answer = await (await connect<typeof config>()).run("agent", "Hi", {
    actor: { id: "u", token: async () => "t" },
  });
  expectTypeOf(answer.output).toEqualTypeOf<{ digest: string }>();
  // @ts-expect-error The model reads text.
  defineAgent({ model, beforeTurn: () => ({ notes: 1 }) });
});

test("an agent with servers may call any tool, and one without only its own", async () => {
  const mcp = { s: { url: "http://localhost/mcp", auth: "actor" } } as const;
  const config = defineConfig({
    agents: { with: defineAgent({ model, tools: { ours }, mcp }), without: defineAgent({ model, tools: { ours } }) },
  });
  const client = await connect<typeof config>();
  for (const call of (await client.run("with", "Hi")).calls)
    if (call.status === "ok") expectTypeOf(call.tool).toEqualTypeOf<string>();
  for (const call of (await client.run("without", "Hi")).calls)
    if (call.status === "ok") expectTypeOf(call.tool).toEqualTypeOf<"ours">();
  // @ts-expect-error A token goes over HTTP only.
  defineAgent({ model, mcp: { s: { command: "server", auth: "actor" } } });
});
