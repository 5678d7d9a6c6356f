import { ConversationError } from "../core/errors.ts";
import type { EntryOf } from "../core/journal.ts";
import type { Json } from "../core/json.ts";
import { seqOfCallId } from "../core/names.ts";
import { notACallId } from "./input.ts";
import type { Link } from "./link.ts";
import { inTime } from "./rpc.ts";
import { entriesAfter } from "./transcript.ts";

const END = Number.MAX_SAFE_INTEGER;

/** What a call's tool returned, before `toModel` or a cut. */
export async function readResult(link: Link, callId: string): Promise<Json> {
  const seq = seqOfCallId(callId);
  if (seq === undefined) throw notACallId(callId);
  const { head } = await inTime(link.session, (signal) => link.query("journal", { after: END }, { signal }));
  let isInBackground = false;
  for await (const entry of seq < head ? entriesAfter(link, seq) : []) {
    if (entry.type === "turn_end" && !entry.withdrawn && !isInBackground) break;
    if ((entry.type !== "outcome" && entry.type !== "result") || entry.callId !== callId) continue;
    if (entry.status !== "running") return wholeOf(link, entry);
    isInBackground = true;
  }
  throw new ConversationError("not_found", `${link.workflowId} has no finished call ${callId}.`);
}

async function wholeOf({ session, workflowId }: Link, outcome: EntryOf<"outcome" | "result">): Promise<Json> {
  const { callId, status, whole, result = null } = outcome;
  if (status !== "ok") throw new ConversationError("not_found", `${callId} has no result: it ended as ${status}.`);
  if (!whole || "json" in whole) return whole ? whole.json : result;
  const bytes = await session.stores.blobs?.get(workflowId, whole.blob);
  if (bytes) return JSON.parse(new TextDecoder().decode(bytes)) as Json;
  throw new ConversationError(
    "not_found",
    `The result of ${callId} is in storage. Give the client the workers' OUTLAST_STORAGE.`,
  );
}
