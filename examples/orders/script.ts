import type { MockReply, MockRequest } from "outlast/testing";

export const ORDER = { id: "A-100", customer: "customer-7", item: "blue mug" };

/** What a model would do about that order. */
export function scriptedReply({ step }: MockRequest): MockReply {
  if (step === 0) return { calls: [{ tool: "count_stock", input: { item: "green mug" } }] };
  if (step === 1) return { calls: [{ tool: "issue_voucher", input: { cents: 500 } }] };
  return JSON.stringify({ action: "substitute", item: "green mug", reason: "It is the same mug in another colour." });
}
