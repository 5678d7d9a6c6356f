import type { Client, Erasure } from "../../client/index.ts";
import { type ActorFields, actorIn } from "../../core/base/actor.ts";
import { withClient } from "../client.ts";
import { count, print, printJson } from "../output/terminal.ts";

export function deleteOne(workflowId: string, { json }: { json?: boolean }): Promise<void> {
  return show((client) => client.conversationOf(workflowId).delete(), json);
}

export function erase({ json, ...actor }: ActorFields & { json?: boolean }): Promise<void> {
  return show((client) => client.erase({ actor: actorIn(actor) }), json);
}

async function show(run: (client: Client) => Promise<Erasure>, json: boolean | undefined): Promise<void> {
  const erasure = await withClient(run);
  if (json) return printJson(erasure);
  const { conversations, workflowIds, runs, blobs, cachedResults, schedules } = erasure.removed;
  for (const workflowId of workflowIds) print(workflowId);
  const others = [count(runs, "run"), count(blobs, "blob"), count(cachedResults, "cached result")];
  print(`Removed ${count(conversations, "conversation")}, ${others.join(", ")} and ${count(schedules, "schedule")}.`);
  for (const { what, id, why } of erasure.kept)
    print(`Kept (${[what, id].filter(Boolean).join(" ")}): ${why}`, "yellow");
}
