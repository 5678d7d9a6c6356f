// A script's calls leave the context once they have ended. The model never reads them, and a rollover that carried
// them would make a long script's history grow with the square of its calls.
import { sizeOf } from "./context.ts";
import { type Entry, entriesOf, type ScriptCut } from "./entries.ts";

/** What stays all the same: unknown outcomes, which a fork must know of, and decisions, which a client may repeat. */
const KEPT_BYTES = { unknown: 64 * 1024, decisions: 16 * 1024 };

/** The cut for the step of the reply `after`. Undefined if none of its scripts' calls can go. */
export function planScriptCut(context: readonly Entry[], after: number): ScriptCut | undefined {
  const step = context.slice(context.findLastIndex(({ seq }) => seq <= after) + 1);
  const ended = entriesOf(step, "outcome").filter(({ parentCallId }) => parentCallId);
  const unknown = new Set(ended.flatMap(({ callId, status }) => (status === "unknown" ? callId : [])));
  const ofUnknown = step.filter((entry) => unknown.has(callIdIn(entry) ?? ""));
  const forgotten = new Set(beyond(ofUnknown, KEPT_BYTES.unknown).map(callIdIn));
  const leaving = new Set(ended.map(({ callId }) => callId).filter((id) => !unknown.has(id) || forgotten.has(id)));
  if (leaving.size === 0) return undefined;

  const staying = step.filter((entry) => entry.type !== "script_cut" && !leaving.has(callIdIn(entry) ?? ""));
  const requests = new Set(entriesOf(staying, "request").map(({ request }) => request.id));
  const spent = entriesOf(staying, "decision").filter(({ decision }) => !requests.has(decision.requestId));
  const old = new Set(beyond(spent, KEPT_BYTES.decisions));
  return { after, keep: staying.flatMap((entry) => (old.has(entry) ? [] : entry.seq)) };
}

function callIdIn(entry: Entry): string | undefined {
  if (entry.type === "script_call") return entry.call.id;
  if (entry.type === "request") return entry.request.callId;
  return entry.type === "outcome" ? entry.callId : undefined;
}

/** The older entries, which do not fit in `bytes` beside the newer. */
function beyond(entries: readonly Entry[], bytes: number): Entry[] {
  let left = bytes;
  const newest = entries.findLastIndex((entry) => {
    left -= sizeOf(entry).bytes;
    return left < 0;
  });
  return entries.slice(0, newest + 1);
}
