import { Context } from "@temporalio/activity";
import { causeOf } from "../../core/base/text.ts";
import type { ClaimTask } from "../../core/wire/activities.ts";
import { type Holder, KEY_CLAIM_PREFIX, tagsOfHolder } from "../../core/wire/claim.ts";
import { FORMAT_VERSION } from "../../core/wire/conversation.ts";
import { TAGS_MEMO_KEY } from "../../core/wire/erasure.ts";
import { requestIdOf, UNKNOWN_WORKFLOW_TYPE, type UnknownStart, unknownIdOf } from "../../core/wire/unknown.ts";
import { Claims, keyClaimIds } from "../../temporal/claims.ts";
import { expectedFailure } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";

/** Signals a claim for a workflow, and reads it back. A workflow's own signal could not tell it who came first. */
export function noteOnClaim({ stores }: Services, { names, note }: ClaimTask): Promise<{ holder?: Holder }> {
  return withHeartbeat(async () => {
    const claims = new Claims(Context.current().client);
    try {
      if (note.type === "take") return (await claims.take(names, note, stores.keyring)) ? { holder: note.holder } : {};
      const claim = names[0] as string;
      const { holders, taskQueue } = await claims.note(claim, note, Context.current().info.taskQueue);
      if (note.type === "release") return {};
      const holder = holders.find(({ id }) => id === note.holder.id);
      // The claim's workflow would list this unknown outcome, but its task queue may have no worker left.
      if (holder?.status === "unknown" && taskQueue !== note.holder.call?.task.claim.taskQueue)
        await listUnknown({ version: FORMAT_VERSION, claim, holder: holder as UnknownStart["holder"] });
      // A failed undo is listed under a claim of its own. Later calls look at the claim on the undone call's key.
      const { task, tool } = note.holder.call ?? {};
      if (tool && task?.undo?.key && holder?.status === "done" && !claim.startsWith(KEY_CLAIM_PREFIX))
        await claims.send(keyClaimIds(stores.names, tool.name, task.undo.key)[0] as string, note);
      return { holder: holder && { ...holder, call: undefined } };
    } catch (error) {
      throw expectedFailure({ message: causeOf(error) });
    }
  });
}

async function listUnknown(start: UnknownStart): Promise<void> {
  const { id, workflowId, call } = start.holder;
  await Context.current().client.workflow.start(UNKNOWN_WORKFLOW_TYPE, {
    workflowId: unknownIdOf(workflowId, requestIdOf(id)),
    workflowIdConflictPolicy: "USE_EXISTING",
    taskQueue: call.task.claim.taskQueue,
    args: [start],
    memo: { [TAGS_MEMO_KEY]: tagsOfHolder(start.holder) },
  });
}
