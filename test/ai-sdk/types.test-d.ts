import { anthropic } from "@ai-sdk/anthropic";
import { jsonSchema, tool } from "ai";
import { tool as tool7 } from "ai-7";
import { type } from "arktype";
import { type AnswerOf, defineAgent, defineTool } from "outlast";
import { aiSdkModel, aiSdkTool } from "outlast/ai-sdk";
import * as v from "valibot";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const model = aiSdkModel(anthropic("claude-sonnet-4-5"));
const inputSchema = z.object({ city: z.string() });
const plain = { description: "A tool.", effect: "read" } as const;

test("aiSdkTool keeps a tool's input and result", () => {
  const execute = async () => ({ degrees: 4 });
  const six = aiSdkTool(tool({ inputSchema, execute }), { effect: "once", key: ({ city }) => city });
  const seven = aiSdkTool(tool7({ inputSchema, execute }), { effect: "read", toModel: ({ degrees }) => degrees });
  expectTypeOf<Parameters<NonNullable<typeof six.run>>[0]>().toEqualTypeOf<{ city: string }>();
  expectTypeOf<Awaited<ReturnType<NonNullable<typeof seven.run>>>>().toEqualTypeOf<{ degrees: number }>();
  aiSdkTool(tool({ inputSchema: jsonSchema<{ n: number }>({}) }), {
    effect: "read",
    check: (input) => void expectTypeOf(input).toEqualTypeOf<{ n: number }>(),
  });
  defineAgent({ model, tools: { six, seven } });
  // @ts-expect-error The effect is required.
  aiSdkTool(tool({ inputSchema, execute }), {});
  // @ts-expect-error A model needs its wrapper.
  defineAgent({ model: anthropic("claude-sonnet-4-5") });
});

test("a Standard Schema gives its parsed type", () => {
  defineTool({
    ...plain,
    input: v.object({ n: v.pipe(v.string(), v.transform(Number)) }),
    run: (input) => expectTypeOf(input).toEqualTypeOf<{ n: number }>(),
  });
  const count = defineTool({
    ...plain,
    input: type({ n: "number = 1" }),
    run: (input) => expectTypeOf(input).toEqualTypeOf<{ n: number }>(),
  });
  const agent = defineAgent({ model, tools: { count }, output: type({ sky: "string" }) });
  expectTypeOf<AnswerOf<typeof agent>["output"]>().toEqualTypeOf<{ sky: string }>();
});
