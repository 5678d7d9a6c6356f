import type { ActorName } from "../../core/base/actor.ts";
import { grantPrefixesOf } from "../../stores/oauth/grants.ts";
import { type Execution, quoted } from "../../temporal/visibility.ts";
import type { EraseAttempt } from "./attempt.ts";
import { deleteRuns, listRuns } from "./runs.ts";

/** Deletes an actor's OAuth grants, with their earlier copies, and the sign-in links that are open. */
export async function eraseGrants(attempt: EraseAttempt, actor: ActorName): Promise<void> {
  const prefixes = grantPrefixesOf(attempt.stores.names, attempt.taskQueue, actor);
  const anyOf = prefixes.map((prefix) => `WorkflowId STARTS_WITH ${quoted(prefix)}`).join(" OR ");
  const runs: Execution[] = [];
  for await (const run of listRuns(attempt, [`(${anyOf})`])) runs.push(run);
  await deleteRuns(attempt, runs);
}
