import { bedrock, defineAgent, defineTool } from "outlast";
import { testAgent } from "outlast/testing";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const model = bedrock("any");
const weather = defineTool({ description: "W", input: z.object({ city: z.string() }), effect: "read", run: () => 1 });
const time = defineTool({ description: "T", input: z.object({}), effect: "read", run: () => 1 });
const agent = defineAgent({ model, tools: { weather, time }, output: z.object({ sky: z.string() }) });

test("a script's tools, inputs and output are checked", async () => {
  const chat = await testAgent(agent, {
    script: [
      { calls: [{ tool: "weather", input: { city: "Oslo" } }, { tool: "time" }, { tool: "nope", arguments: "{" }] },
      // @ts-expect-error: no such tool
      { calls: [{ tool: "wether", input: { city: "Oslo" } }] },
      // @ts-expect-error: city is a string
      { calls: [{ tool: "weather", input: { city: 1 } }] },
      // @ts-expect-error: the input is required
      { calls: [{ tool: "weather" }] },
      // @ts-expect-error: not the agent's output
      { output: { sky: 1 } },
      { output: { sky: "sun" } },
    ],
    tools: { weather: (input) => expectTypeOf(input).toEqualTypeOf<{ city: string }>() },
  });
  expectTypeOf((await chat.ask("Hi")).output).toEqualTypeOf<{ sky: string }>();

  // @ts-expect-error: no such tool
  await testAgent(agent, { script: [], tools: { wether: () => 1 } });
});

test("an agent with MCP servers may call any tool", async () => {
  const open = defineAgent({ model, mcp: { content: { url: "http://localhost/mcp" } } });
  const chat = await testAgent(open, { script: [{ calls: [{ tool: "search", input: { q: "x" } }] }] });
  expectTypeOf((await chat.ask("Hi")).output).toEqualTypeOf<undefined>();
});
