import type { HolderRef } from "./effect.ts";
import type { Outcome } from "./outcome.ts";
import type { ToolSpec } from "./spec.ts";
import type { BaseTask } from "./work.ts";

export const CLAIM_WORKFLOW_TYPE = "outlastClaim";
export const NOTE_SIGNAL = "note";
/** No agent's name has a colon, so no conversation's id starts so. */
export const CLAIM_ID_PREFIX = "outlast:claim/";

/** A holder that no longer blocks anything is kept this long, for a conversation that has yet to learn how it ended. */
const LINGER_MS = 3_600_000;

/** The input of a claim's workflow. The claim is these holders, changed by each note in the order of its history. */
export interface ClaimStart {
  version: number;
  holders: Holder[];
}

/** An attempt that has taken a claim. Times are in epoch milliseconds. */
export interface Holder extends Pick<HolderRef, "message" | "keepMs"> {
  id: string;
  /** `free` means that it provably changed nothing. */
  status: "running" | "unknown" | "done" | "free";
  /** The conversation at the top. */
  workflowId: string;
  callId: string;
  actor: string;
  byHook?: true;
  since: number;
  /** If it is still running then, its outcome counts as unknown. */
  dueAt: number;
  endedAt?: number;
  outcome?: Outcome;
  /** Who said how it ended. The tool's own word outranks the others. */
  source?: "tool" | "conversation" | "operator";
  /** An operator has let other calls pass it. */
  released?: true;
  /** A rollover drops this once nobody needs it. */
  call?: HolderCall;
  /** Operators have been shown it as unknown. */
  listed?: true;
  /** It has ended after it was given up as unknown, and those who wait for that have not heard. */
  hasNews?: true;
}

/** All that it takes to put a call before an operator, and a result through its tool's last stages. */
export interface HolderCall {
  task: BaseTask & Required<Pick<BaseTask, "home" | "claim">>;
  tool: ToolSpec;
}

export type Note =
  /** `repeats` names the unsettled holders that an approver has let this call repeat. */
  | { type: "take"; holder: Holder; repeats?: string[] }
  /** With `late`, the holder's conversation may have given the attempt up. */
  | { type: "report"; holder: Holder; late?: true }
  | { type: "release"; holders: string[]; by: string; reason?: string };

/** What the claim says to a call that wants the effect. */
export type Verdict =
  | { type: "free" }
  | { type: "done"; holder: Holder }
  | { type: "busy" }
  /** These may have had the effect, so the call needs an approval. */
  | { type: "unsettled"; holders: Holder[] };

export interface Contender extends Pick<HolderRef, "message"> {
  repeats?: string[];
}

export function verdictOf(holders: readonly Holder[], { message, repeats = [] }: Contender, now: number): Verdict {
  const holding = holders.filter((holder) => isHolding(holder, now));
  const isSameEffect = (holder: Holder): boolean => holder.message === message;
  const done = holding.findLast((each) => each.status === "done" && (isSameEffect(each) || repeats.includes(each.id)));
  if (done) return { type: "done", holder: done };
  const open = holding.filter(({ id, status }) => status !== "done" && !repeats.includes(id));
  if (open.some((each) => isSameEffect(each) && !isUnknown(each, now))) return { type: "busy" };
  return open.length > 0 ? { type: "unsettled", holders: open } : { type: "free" };
}

/** The claim's workflow and each reader of its history apply the same notes, so they agree on who holds it. */
export function applyNote(holders: readonly Holder[], note: Note): Holder[] {
  if (note.type === "release")
    return holders.map((each) => (note.holders.includes(each.id) ? { ...each, released: true } : each));
  const { holder } = note;
  const known = holders.find(({ id }) => id === holder.id);
  const others = holders.filter((each) => each !== known);
  if (note.type === "take") {
    const { type } = verdictOf(others, { message: holder.message, repeats: note.repeats }, holder.since);
    return type === "free" && !(known && isHolding(known, holder.since)) ? [...others, holder] : [...holders];
  }
  if (known && hasEnded(known) && (known.source === "tool" || holder.source !== "tool" || !hasEnded(holder)))
    return [...holders];
  const wasGivenUp = note.late || known?.listed || known?.status !== "running";
  const hasNews = (hasEnded(holder) && holder.source !== "operator" && wasGivenUp) || undefined;
  const { since = holder.since, released, listed } = known ?? {};
  return [...others, { ...holder, call: known?.call ?? holder.call, since, released, listed, hasNews }];
}

export function holderOf(ref: HolderRef, { task, tool }: HolderCall, runsForMs: number): Holder {
  const { holder: id, message, keepMs } = ref;
  const since = Date.now();
  return {
    id,
    status: "running",
    message,
    keepMs,
    workflowId: task.claim.root,
    callId: task.callId,
    actor: task.actor.id,
    byHook: task.hook && true,
    since,
    dueAt: since + runsForMs,
    call: { task: { ...task, telemetry: undefined }, tool: { ...tool, description: "", schema: {} } },
  };
}

/** The holder once its call has come to `outcome`. */
export function withOutcome(holder: Holder, outcome: Outcome, source: Holder["source"]): Holder {
  if (outcome.status === "unknown") return { ...holder, status: "unknown", outcome };
  const hasRun = outcome.status === "ok" || outcome.error?.kind === "bad_result";
  return { ...holder, status: hasRun ? "done" : "free", outcome, source, endedAt: Date.now() };
}

export function hasEnded({ status }: Holder): boolean {
  return status === "done" || status === "free";
}

export function isUnknown({ status, dueAt }: Holder, now: number): boolean {
  return status === "unknown" || (status === "running" && now >= dueAt);
}

/** Whether it stands in the way of another call. */
export function isHolding(holder: Holder, now: number): boolean {
  return !holder.released && holder.status !== "free" && now < expiryOf(holder);
}

/** An unknown outcome never expires. */
export function expiryOf({ endedAt = Infinity, keepMs }: Holder): number {
  return endedAt + keepMs;
}

/** When the claim has no more use for it. */
export function keptUntil({ status, released, endedAt = Infinity, keepMs }: Holder): number {
  return endedAt + Math.max(LINGER_MS, status === "done" && !released ? keepMs : 0);
}
