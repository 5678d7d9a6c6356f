import { bedrock, defineAgent, defineTool } from "outlast";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";

const base = { description: "Refund.", input: z.object({ amount: z.number() }), effect: "once" } as const;

test("a check may only throw", () => {
  const assertSmall = ({ amount }: { amount: number }): void => {
    if (amount > 50) throw new Error("Too much.");
  };
  const plain = defineTool({ ...base, check: assertSmall, run: () => 1 });
  const awaited = defineTool({ ...base, check: async (input) => assertSmall(input), run: () => 1 });
  defineAgent({ model: bedrock("model"), tools: { plain, awaited } });
  // @ts-expect-error A number is no verdict.
  defineTool({ ...base, check: () => 1, run: () => 1 });
});

test("a tool's functions know its input and its result", () => {
  defineTool({
    ...base,
    run: async ({ amount }) => ({ refunded: amount }),
    needsApproval: (input) => expectTypeOf(input).toEqualTypeOf<{ amount: number }>(),
    toModel: (result) => expectTypeOf(result).toEqualTypeOf<{ refunded: number }>(),
    reconcile: ({ amount }) => ({ happened: true, result: { refunded: amount } }),
  });
  // @ts-expect-error What reconcile finds must be what run returns.
  defineTool({ ...base, run: () => 1, reconcile: () => ({ happened: true, result: "one" }) });
});
