// An `idempotent` call that failed may have taken effect, and has no claim to say so. The next equal call gets the same
// idempotency key, whatever came between and in a later turn too, so that the tool's service can drop the repeat. Its
// activity finds the match. Only this module writes the state's `doubts`.
import { patched } from "@temporalio/workflow";
import type { KeyOrigin, Outcome } from "../../core/journal/outcome.ts";
import { plainMarkOf } from "../../core/repair/plain-mark.ts";
import { markOf } from "../../core/wire/activities.ts";
import { appliesTo, type Doubt } from "../../core/wire/effect.ts";
import type { State, StateView } from "../state.ts";
import type { KnownCall } from "./call.ts";

/** Services commonly keep a key for a day. After that, an equal call is more likely a new wish than a second try. */
const KEPT = { ms: 24 * 3_600_000, count: 100 };
/** A call is also sent this many of its tool's last doubts, since an approver or a guardrail may change its arguments. */
const SENT = 8;

/** Flags the outcome of a call that failed after its effect may have begun. */
export function inDoubt(outcome: Outcome): Outcome {
  return patched("in-doubt") ? { ...outcome, unproven: true } : outcome;
}

/** The doubts that this call may repeat. */
export function doubtsFor({ doubts }: StateView, known: KnownCall): Doubt[] | undefined {
  const { turn, call, tool } = known;
  const ofTool = doubts?.filter((each) => each.tool === tool.name && turn.startedAt - each.at < KEPT.ms) ?? [];
  if (ofTool.length === 0 || repeatsOnPurpose(known)) return undefined;
  const [mark, plain] = [markOf(tool.name, call.input), plainMarkOf(tool, call.input)];
  return ofTool.filter((each, index) => each.mark === mark || each.plain === plain || index >= ofTool.length - SENT);
}

/** Records how a call has ended, or that it goes on in the background. `ownOrigin` takes the mark of its arguments. */
export function noteDoubt(
  state: State,
  known: KnownCall,
  outcome: Outcome,
  ownOrigin: (mark: string) => KeyOrigin,
): void {
  endDoubt(state, outcome);
  if (!mayHaveRun(outcome) || repeatsOnPurpose(known)) return;
  const { call, tool } = known;
  const input = outcome.input ?? call.input;
  const mark = markOf(tool.name, input);
  const own = ownOrigin(mark);
  const earlier = doubtsFor(state, known)?.find((each) => each.mark === mark && appliesTo(each, own));
  const runningAs = outcome.status === "running" && !earlier ? call.id : undefined;
  const doubt = { tool: tool.name, mark, plain: plainMarkOf(tool, input), origin: earlier?.origin ?? own, runningAs };
  addDoubts(state, [{ ...doubt, at: Date.now() }]);
}

/** A call that was in doubt only because it ran in the background has ended. */
export function noteBackgroundEnd(state: State, callId: string, outcome: Outcome): void {
  if (mayHaveRun(outcome)) return;
  state.doubts &&= state.doubts.filter(({ runningAs }) => runningAs !== callId);
  endDoubt(state, outcome);
}

/** Keeps the newest record of each call. Sub-agents start with their caller's, and report theirs back. */
export function addDoubts(state: State, added: readonly Doubt[] = []): void {
  if (added.length === 0) return;
  const byTime = (a: Doubt, b: Doubt): number => a.at - b.at;
  const newest = new Map([...(state.doubts ?? []), ...added].sort(byTime).map((doubt) => [doubt.mark, doubt]));
  state.doubts = [...newest.values()].sort(byTime).slice(-KEPT.count);
}

/** Only a result ends a doubt. An error says no more than that the repeat changed nothing. */
function endDoubt(state: State, { status, error, fallback, sameKey }: Outcome): void {
  const doubt = sameKey && state.doubts?.find(({ mark }) => mark === sameKey.mark);
  if (doubt && ((status === "ok" && !fallback) || error?.kind === "bad_result"))
    addDoubts(state, [{ ...doubt, at: Date.now(), endedBy: sameKey.own, runningAs: undefined }]);
}

function mayHaveRun({ status, unproven }: Outcome): boolean {
  return status === "running" || status === "unknown" || unproven === true;
}

function repeatsOnPurpose({ tool, place }: KnownCall): boolean {
  return Boolean(tool.policy.repeatable || place.hook || place.script?.again);
}
