import type { Json } from "../../core/base/json.ts";
import { seqOfCallId } from "../../core/base/names.ts";
import { callsStartedBy } from "../../core/journal/entries.ts";
import { pageAfter } from "../../core/journal/reader.ts";
import type { CallTask } from "../../core/wire/activities.ts";
import { type UndoTask, type Whole, wholeOf } from "../../core/wire/undo.ts";
import { sourceOf } from "../rewind.ts";
import type { Services } from "../services.ts";

/** The arguments and the whole result of the call that a task undoes. Undefined if either is no longer there. */
export async function originalOf(
  services: Services,
  task: CallTask,
): Promise<{ input: Json; result: Json } | undefined> {
  const { undo } = task;
  // Only an operator's result for an undo is checked, and nothing runs.
  if (!undo) return { input: task.input, result: null };
  const { input, result } =
    undo.hasInput && undo.result ? { input: task.input, result: undo.result } : await readCall(services, undo);
  if (input === undefined || !result) return undefined;
  if ("json" in result) return { input, result: result.json };
  const bytes = await services.stores.blobs?.get(undo.source.workflowId, result.blob);
  return bytes && { input, result: JSON.parse(new TextDecoder().decode(bytes)) as Json };
}

/** Reads what the conversation's state had no room for from the journal, archives included. */
async function readCall(services: Services, { source }: UndoTask): Promise<{ input?: Json; result?: Whole }> {
  const journal = sourceOf(services, source.workflowId);
  let input: Json | undefined;
  for (let after = seqOfCallId(source.callId); after !== undefined; ) {
    const { entries } = await pageAfter(journal, after);
    for (const entry of entries) {
      if (entry.type !== "gap") input ??= callsStartedBy(entry).find(({ id }) => id === source.callId)?.input;
      if (entry.type !== "outcome" && entry.type !== "result" && entry.type !== "late_outcome") continue;
      if (entry.callId !== source.callId) continue;
      if (entry.type !== "late_outcome") input = entry.input ?? input;
      const isOpen = entry.type !== "late_outcome" && (entry.status === "running" || entry.status === "unknown");
      if (!isOpen) return { input, result: wholeOf(entry) };
    }
    after = entries.at(-1)?.seq;
  }
  return {};
}
