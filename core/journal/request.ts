import type { Json } from "../base/json.ts";

/** A question that waits for someone outside. */
export interface Request {
  id: string;
  /** `approval` is answered by `approve` or `deny`, `unknown` by `settle`, and `result` by `resolve` or `deny`. */
  kind: "approval" | "unknown" | "result";
  /** The sub-agent that asks. `callId` is then that of the call which it works for. */
  agent?: string;
  callId: string;
  tool: string;
  /** The exact arguments that an approval lets run. */
  input: Json;
  /** Why it was opened, if not simply because the tool asks for approval. */
  reason?: string;
  /** In ISO 8601. */
  expiresAt: string;
}

export interface Decision {
  requestId: string;
  verdict: "approved" | "denied" | "settled" | "resolved" | "expired" | "cancelled";
  by: string;
  reason?: string;
  /** With `approved`: the approver's own arguments. */
  input?: Json;
  /** With `settled`: whether the effect took place. */
  happened?: boolean;
  /** With `settled` or `resolved`: what the call returned. */
  result?: Json;
}
