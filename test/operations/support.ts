import { defineTool, RetryableError, ToolError } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { QUICK_RETRY, type World } from "../support/harness.ts";

export const MARKUP = "![x](http://localhost:9/x.png) [click](http://localhost:9) <img src=x> ``` www.example.com";
export const ESCAPE = "\x1b]0;title\x07\x1b[31m";

const order = z.object({ order: z.string() });

/** An agent whose turn has a retried call, a failed one, a refused one and an approval. */
export const support = {
  modelOptions: { price: { input: 3, output: 15 } },
  agent: {
    instructions: "You handle refunds.",
    tools: {
      lookup_order: defineTool({
        description: "Finds an order.",
        input: order,
        effect: "read",
        retry: QUICK_RETRY,
        run({ order }, { attempt }) {
          if (attempt === 1) throw new RetryableError("The shop is busy.");
          return { order, item: "Kettle", total: 40 };
        },
      }),
      track_parcel: defineTool({
        description: "Asks the carrier.",
        input: order,
        effect: "read",
        run() {
          throw new ToolError("The carrier has no record of this parcel.");
        },
      }),
      refund: defineTool({
        description: "Pays money back.",
        input: order.extend({ amount: z.number() }),
        effect: "once",
        needsApproval: true,
        run: () => "Refunded.",
      }),
    },
  },
  model({ step }: { step: number }) {
    const input = { order: "A-1042" };
    const usage = { inputTokens: 1000, outputTokens: 100, cacheReadTokens: 0, cacheWriteTokens: 0 };
    const replies = [
      { calls: ["lookup_order", "track_parcel"].map((tool) => ({ tool, input })) },
      { calls: [{ tool: "give_voucher", input }] },
      { text: "I will refund it.", calls: [{ tool: "refund", input: { ...input, amount: 40 } }] },
    ];
    return { ...(replies[step] ?? { text: "I have refunded 40 euros." }), usage };
  },
};

export async function untilWaiting(chat: World["chat"], ...message: Parameters<World["chat"]["send"]>) {
  const turn = await chat.send(...message);
  await expect.poll(() => chat.requests()).toHaveLength(1);
  const [request] = await chat.requests();
  return { request: request!, approve: () => chat.approve(request!.id, { by: "bob" }).then(() => turn.answer()) };
}
