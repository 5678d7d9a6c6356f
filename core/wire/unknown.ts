import { hashOf } from "../base/hash.ts";
import type { LateOutcome } from "../journal/entries.ts";
import type { Request } from "../journal/request.ts";
import type { Holder, HolderCall } from "./claim.ts";

export const UNKNOWN_WORKFLOW_TYPE = "outlastUnknown";
/** Tells that workflow how the call has ended. Its argument is the Holder. */
export const ENDED_SIGNAL = "ended";
/** The `expiresAt` of a request that stays until it is answered. */
export const NEVER = "9999-12-31T23:59:59.999Z";

/** The input of the workflow that lists one unknown outcome for operators. */
export interface UnknownStart {
  version: number;
  /** The claim's workflow id. */
  claim: string;
  holder: Holder & { call: HolderCall };
}

/** That workflow's result, if it could not tell its conversation how the call ended. */
export interface Undelivered {
  workflowId: string;
  late: LateOutcome;
}

export function requestIdOf(holderId: string): string {
  return `req_${holderId.slice(0, 16)}`;
}

/** Without a request, this is what the ids of all of the conversation's start with. */
export function unknownIdOf(workflowId: string, requestId = ""): string {
  return `outlast:unknown/${hashOf(workflowId)}/${requestId}`;
}

export function requestOf({ id, workflowId, outcome, lookUp, call: { task, tool } }: UnknownStart["holder"]): Request {
  return {
    id: requestIdOf(id),
    kind: "unknown",
    ...(task.home.workflowId !== workflowId && { agent: task.agent }),
    callId: task.callId,
    tool: tool.name,
    input: task.input,
    reason: outcome?.error?.message ?? "The call started, and nothing was heard of it in time.",
    expiresAt: NEVER,
    ...lookUp,
  };
}
