import { ConversationError } from "../../core/base/errors.ts";
import type { Json } from "../../core/base/json.ts";
import { seqOfCallId } from "../../core/base/names.ts";
import type { EntryOf } from "../../core/journal/entries.ts";
import { notACallId } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { entriesAfter } from "./transcript.ts";

const END = Number.MAX_SAFE_INTEGER;

type Ended = Pick<EntryOf<"outcome">, "callId" | "status" | "whole" | "result" | "cut" | "note">;

/** What a call's tool returned, before `toModel` or a cut. */
export async function readResult(link: Link, callId: string): Promise<Json> {
  const seq = seqOfCallId(callId);
  if (seq === undefined) throw notACallId(callId);
  const { head } = await withTimeout(link.session, (signal) => link.query("journal", { after: END }, { signal }));
  /** Its first outcome was `running` or `unknown`, so another may come in any later turn. */
  let open: Ended | undefined;
  for await (const entry of seq < head ? entriesAfter(link, seq) : []) {
    if (entry.type === "turn_end" && !entry.withdrawn && !open) break;
    if (entry.type === "late_outcome" && entry.callId === callId && !entry.takenBack)
      return wholeOf(link, { ...entry, status: entry.error ? "error" : "ok" });
    if ((entry.type !== "outcome" && entry.type !== "result") || entry.callId !== callId) continue;
    if (entry.status !== "running" && entry.status !== "unknown") return wholeOf(link, entry);
    open = entry;
  }
  if (open?.status === "unknown") return wholeOf(link, open);
  throw new ConversationError("not_found", `${link.workflowId} has no finished call ${callId}.`);
}

/** 0.1.0 had no flag for it, and said so only in the note, or by the marker in a cut `whole`. */
function isCut({ cut, whole, note = "" }: Ended): boolean {
  if (!whole) return cut ?? note.includes(" was cut.");
  return cut ?? ("json" in whole && /\[\d+ (item|key|character)s? left out\]/.test(JSON.stringify(whole.json)));
}

async function wholeOf({ session, workflowId }: Link, outcome: Ended): Promise<Json> {
  const { callId, status, whole, result = null } = outcome;
  if (status !== "ok") throw new ConversationError("not_found", `${callId} has no result: it ended as ${status}.`);
  if (isCut(outcome)) {
    const why = "Only a cut copy of it was kept, which transcript() has. With OUTLAST_STORAGE, results are kept whole.";
    throw new ConversationError("not_found", `The whole result of ${callId} is not there. ${why}`);
  }
  if (!whole || "json" in whole) return whole ? whole.json : result;
  const bytes = await session.stores.blobs?.get(workflowId, whole.blob);
  if (bytes) return JSON.parse(new TextDecoder().decode(bytes)) as Json;
  throw new ConversationError(
    "not_found",
    `The result of ${callId} is in storage. Give the client the workers' OUTLAST_STORAGE.`,
  );
}
