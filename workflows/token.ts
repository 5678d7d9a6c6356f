import { workflowInfo } from "@temporalio/workflow";
import type { SealedToken } from "../core/token.ts";
import type { Conversation } from "./state.ts";

/** The newest token that a message brought, for an activity that may reach an MCP server. */
export function tokenOf({ state }: Conversation): SealedToken | undefined {
  return state.token === undefined
    ? undefined
    : { sealed: state.token, root: state.parent?.root ?? workflowInfo().workflowId };
}
