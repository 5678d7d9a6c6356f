import { defineTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { z } from "zod";

/** An agent that asks to refund 20 for each message. `paid` gets every amount that really went out. */
export function refunds(options: { needsApproval?: true; onUnknown?: "hold" } = { needsApproval: true }) {
  const paid: number[] = [];
  const refund = defineTool({
    description: "Refund an order.",
    input: z.object({ amount: z.number(), note: z.string().optional() }),
    effect: "once",
    ...options,
    run({ amount }) {
      paid.push(amount);
      if (options.onUnknown) throw new Error("The connection dropped.");
      return { paid: amount };
    },
  });
  const model = ({ step, text, results }: MockRequest) =>
    step === 0
      ? { calls: [{ tool: "refund", input: { amount: 20, note: text } }] }
      : `Result: ${JSON.stringify(results[0]?.content)}`;
  return { paid, model, agent: { tools: { refund } } };
}
