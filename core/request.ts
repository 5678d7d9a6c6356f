import type { Json } from "./json.ts";

/** A question that waits for someone outside. */
export interface Request {
  id: string;
  /** `approval` is answered by `approve` or `deny`, and `unknown` (a held outcome) by `settle`. */
  kind: "approval" | "unknown";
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
  verdict: "approved" | "denied" | "settled" | "expired" | "cancelled";
  by: string;
  reason?: string;
  /** With `approved`: the approver's own arguments. */
  input?: Json;
  /** With `settled`: whether the effect took place, and what it returned. */
  happened?: boolean;
  result?: Json;
}
