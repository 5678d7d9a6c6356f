import { Context } from "@temporalio/activity";
import type { Policy } from "../core/journal/spec.ts";
import type { Stores } from "../stores/index.ts";
import { Grants } from "../stores/oauth/grants.ts";
import { SealedRecords } from "../stores/oauth/records.ts";
import type { Caller } from "../tools/mcp/transport/bearers.ts";
import { currentRun, describeRun } from "./workflow.ts";

/** How the current activity reaches OAuth grants. They belong to the conversation's task queue, and not to a tool's. */
export function grantsOpener({ oauth, names }: Stores, policy: Policy | undefined): Caller["openGrants"] {
  if (!oauth) return undefined;
  return async () => {
    const context = Context.current();
    const run = policy?.queue ? await describeRun(currentRun()) : undefined;
    const grants = new Grants(new SealedRecords(context.client, oauth), names);
    return { grants, taskQueue: run?.taskQueue ?? context.info.taskQueue };
  };
}
