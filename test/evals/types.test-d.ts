import { type AnswerOf, bedrock, defineAgent } from "outlast";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const model = bedrock("us.amazon.nova-pro-v1:0");

test("a variant's instructions are typed, and the agent keeps its answer's type", () => {
  const agent = defineAgent({
    model,
    output: z.object({ total: z.number() }),
    variants: { brief: { weight: 5, model: [model], instructions: ({ actor }) => actor.id } },
  });
  expectTypeOf<AnswerOf<typeof agent>["output"]>().toEqualTypeOf<{ total: number }>();
});

test("a variant needs a weight, and cannot change the tools", () => {
  // @ts-expect-error
  defineAgent({ model, variants: { brief: { model } } });
  // @ts-expect-error
  defineAgent({ model, variants: { brief: { weight: 5, tools: {} } } });
});
