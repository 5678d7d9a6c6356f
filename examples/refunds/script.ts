import type { MockReply, MockRequest } from "outlast/testing";

export const COMPLAINT = "One of my four mugs arrived broken.";

/** What a model would say to the complaint. */
export function scriptedReply({ step, results: [result] }: MockRequest): MockReply {
  if (step === 0) return { calls: [{ tool: "list_orders", input: {} }] };
  if (step === 1) return { calls: [{ tool: "refund_order", input: { order: "A-100", cents: 2000 } }] };
  if (!result?.isError) return "I have refunded $20 for the broken mug.";
  const isUnknown = JSON.stringify(result.content).includes("unknown_outcome");
  return isUnknown ? "I cannot tell whether the refund went through. Staff must check it." : "I could not refund it.";
}
