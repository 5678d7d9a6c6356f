import { type Actor, defineAgent, defineConfig, defineTool, parseModel } from "outlast";
import { z } from "zod";
import { pay, readLedger } from "./ledger.ts";

/** Every customer has the same two. */
const ORDERS = [
  { order: "A-100", items: "Four mugs at $20 each", cents: 8000 },
  { order: "A-101", items: "One teapot", cents: 4500 },
];

async function ordersOf(actor: Actor): Promise<((typeof ORDERS)[number] & { refundableCents: number })[]> {
  const refunds = (await readLedger()).filter(({ customer }) => customer === actor.id);
  return ORDERS.map((each) => {
    const refunded = refunds.filter(({ order }) => order === each.order).reduce((sum, { cents }) => sum + cents, 0);
    return { ...each, refundableCents: each.cents - refunded };
  });
}

const list_orders = defineTool({
  description: "The customer's orders, with what each cost and how much of it can still be refunded.",
  input: z.object({}),
  effect: "read",
  run: (_, { actor }) => ordersOf(actor),
});

const refund_order = defineTool({
  description: "Pay back all or part of one order. This cannot be undone. Call list_orders first for the amount.",
  input: z.object({
    order: z.string().describe('From list_orders, like "A-100".'),
    cents: z.int().positive().describe("The amount in cents: 2000 for $20."),
  }),
  effect: "once",
  async check({ order, cents }, { actor }) {
    const left = (await ordersOf(actor)).find((each) => each.order === order)?.refundableCents;
    if (left === undefined) return `The customer has no order ${order}.`;
    return cents <= left || `Only ${left} cents of ${order} can still be refunded.`;
  },
  rateLimit: { calls: 5, per: "1d", scope: "actor" },
  needsApproval: ({ cents }) => cents > 1000,
  run: ({ order, cents }, { actor, idempotencyKey }) =>
    pay({ customer: actor.id, order, cents, reference: idempotencyKey }),
  async reconcile(_, { idempotencyKey }) {
    const result = (await readLedger()).find(({ reference }) => reference === idempotencyKey);
    // A missing line proves nothing, since a stalled worker may yet write it.
    return result && { happened: true, result };
  },
  toModel: ({ order, cents }) => `Refunded ${cents} cents of ${order}.`,
});

const refunds = defineAgent({
  model: parseModel(process.env.REFUNDS_MODEL || "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", process.env),
  instructions:
    "You handle refunds for a shop. Refund what arrived damaged, and no more. " +
    "If a refund's outcome is unknown, say that staff must check it. Answer briefly.",
  tools: { list_orders, refund_order },
  requestTimeout: "3d",
  // A real one would post to the team's chat.
  onRequest: ({ id }, { workflowId }) =>
    console.error(`To decide: outlast approve ${JSON.stringify(workflowId)} ${id}`),
});

export default defineConfig({ agents: { refunds } });
