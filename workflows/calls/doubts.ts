// An `idempotent` call that was cut short may have taken effect, and has no claim to say so. The next equal call gets the
// same idempotency key, whatever came between and in a later turn too, so that the tool's service can drop the repeat.
// Only this module writes the state's `doubts`.
import { patched, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import type { Outcome } from "../../core/journal/outcome.ts";
import type { Doubt, KeyOrigin } from "../../core/wire/effect.ts";
import type { State, StateView, Turn } from "../state.ts";

/** Services commonly keep a key for a day. After that, an equal call is more likely a new wish than a second try. */
const KEPT = { ms: 24 * 3_600_000, count: 100 };

/** Flags the outcome of a call that failed after its effect may have begun. */
export function inDoubt(outcome: Outcome): Outcome {
  return patched("in-doubt") ? { ...outcome, unproven: true } : outcome;
}

/** What to make a call's key from in place of `own`, if it repeats a call that is in doubt. */
export function doubtedOrigin(state: StateView, turn: Turn, mark: string, own: KeyOrigin): KeyOrigin | undefined {
  const doubt = state.doubts?.find((each) => each.mark === mark);
  // The call that ended the doubt had the first key, and so must the calls that would have shared its own.
  const holds = doubt?.isOver ? hashOf(doubt.last) === hashOf(own) : turn.startedAt - (doubt?.at ?? 0) < KEPT.ms;
  return holds ? doubt?.first : undefined;
}

/** Records how a call has ended, or that it goes on in the background. Its key came from `first` in place of `last`. */
export function noteDoubt(
  state: State,
  { callId, ...call }: Pick<Doubt, "mark" | "first" | "last"> & { callId: string },
  outcome: Outcome,
): void {
  const isKnown = state.doubts?.some(({ mark }) => mark === call.mark);
  if (!mayHaveRun(outcome) && !(isKnown && hasRun(outcome))) return;
  addDoubts(state, [{ ...call, source: sourceOf(callId), at: Date.now(), isOver: hasRun(outcome) }]);
}

export function noteBackgroundEnd(state: State, callId: string, outcome: Outcome): void {
  const doubt = state.doubts?.find(({ source }) => source === sourceOf(callId));
  if (doubt && hasRun(outcome)) addDoubts(state, [{ ...doubt, at: Date.now(), isOver: true }]);
}

/** Keeps the newest record of each call. Sub-agents start with their caller's, and report theirs back. */
export function addDoubts(state: State, added: readonly Doubt[] = []): void {
  if (added.length === 0) return;
  const all = [...(state.doubts ?? []), ...added].sort((a, b) => a.at - b.at);
  const newest = all.filter((doubt) => doubt === all.findLast(({ mark }) => mark === doubt.mark));
  state.doubts = newest.slice(-KEPT.count);
}

/** The call was undone, so its service must not take the next one for a repeat. */
export function dropDoubt(state: State, { workflowId, callId }: { workflowId: string; callId: string }): void {
  state.doubts &&= state.doubts.filter(({ source }) => source !== sourceOf(callId, workflowId));
}

function sourceOf(callId: string, workflowId = workflowInfo().workflowId): string {
  return hashOf(workflowId, callId).slice(0, 16);
}

function mayHaveRun({ status, unproven, fallback }: Outcome): boolean {
  return status === "running" || status === "unknown" || Boolean(unproven || fallback);
}

/** An error ends no doubt, since it says only that the repeat changed nothing. */
function hasRun({ status, error, fallback }: Outcome): boolean {
  return (status === "ok" && !fallback) || error?.kind === "bad_result";
}
