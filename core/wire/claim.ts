import { type ActorFields, actorFields, actorIn } from "../base/actor.ts";
import type { Outcome } from "../journal/outcome.ts";
import type { ToolSpec } from "../journal/spec.ts";
import type { BaseTask } from "./activities.ts";
import type { HolderRef, Serves } from "./effect.ts";
import { conversationTag, tagsOf } from "./erasure.ts";

export const CLAIM_WORKFLOW_TYPE = "outlastClaim";
export const NOTE_SIGNAL = "note";
/** No agent's name has a colon, so no conversation's id starts so. */
export const CLAIM_PREFIX = "outlast:claim/";
export const KEY_CLAIM_PREFIX = `${CLAIM_PREFIX}key/`;

/** What the ids start with of a conversation's claims that have no `key`. `namePrefix` is their encryption key's. */
export function claimPrefixOf(workflowId: string, namePrefix = ""): string {
  return `${CLAIM_PREFIX}${namePrefix}${conversationTag(workflowId)}/`;
}

/** A holder that no longer blocks anything is kept this long, for a conversation that has yet to learn how it ended. */
const LINGER_MS = 3_600_000;
/** How long a worker's late report may take to reach the model, the drift of that worker's clock included. */
const NEWS_MS = 60_000;

/** The input of a claim's workflow. The claim is these holders, changed by each note in the order of its history. */
export interface ClaimStart {
  version: number;
  holders: Holder[];
}

/** An attempt that has taken a claim. Times are in epoch milliseconds. */
export interface Holder extends Pick<HolderRef, "message" | "servedAt" | "keepMs" | "lookUp">, ActorFields {
  id: string;
  /** `free` provably changed nothing. `failed` is an error with no such proof, which no operator need settle. */
  status: "running" | "unknown" | "done" | "failed" | "free";
  /** The conversation at the top. Once that is deleted, this and all else that names the call are empty. */
  workflowId: string;
  taskQueue?: string;
  callId: string;
  byHook?: true;
  since: number;
  /** If it is still running then, its outcome counts as unknown. */
  dueAt: number;
  endedAt?: number;
  outcome?: Outcome;
  /** Who reported how it ended. The tool's own report outranks the others. */
  source?: "tool" | "conversation" | "operator";
  /** An operator has let other calls pass it. */
  released?: true;
  /** The run that waits with a paused MCP call. If that run is reset or terminated, nobody will report the outcome. */
  pausedIn?: { workflowId: string; runId: string };
  /** A rollover drops this once nobody needs it. */
  call?: HolderCall;
  /** Its outcome counted as unknown before it ended. */
  wasUnknown?: true;
  /** Operators have been shown it as unknown. */
  listed?: true;
  /** It has ended, and its conversation or the operators' list may not have heard. */
  hasNews?: true;
}

/** What it takes to list a call for operators, and to check the result that one of them gives. */
export interface HolderCall {
  task: BaseTask & Required<Pick<BaseTask, "home" | "claim">>;
  tool: ToolSpec;
}

export type Note =
  | { type: "take"; holder: Holder; contender: Contender }
  /** With `late`, the holder's conversation may have given the attempt up. */
  | { type: "report"; holder: Holder; late?: true }
  | { type: "release"; holders: string[]; by: string; reason?: string }
  /** Their conversation was deleted. They go on holding the claim, and keep nothing else. */
  | { type: "erase"; holders: string[] };

/** What the claim says to a call that wants the effect. */
export type Verdict =
  | { type: "free" }
  | { type: "done"; holder: Holder }
  | { type: "busy" }
  /** These may have had the effect, so the call needs an approval. */
  | { type: "unsettled"; holders: Holder[] };

/** A call that wants the effect. */
export interface Contender
  extends Pick<Holder, "message" | "byHook">,
    Partial<Pick<Serves, "startedAt" | "background" | "replacesSince">> {
  /** The unsettled holders that an approver has let it repeat. */
  repeats?: string[];
}

export function contenderOf({ message }: HolderRef, { serves, hook, claim }: BaseTask): Contender {
  const { startedAt, background, replacesSince } = serves ?? {};
  return { message, byHook: hook && true, startedAt, background, replacesSince, repeats: claim?.repeats };
}

export function verdictOf(holders: readonly Holder[], contender: Contender, now: number): Verdict {
  const isOwn = ({ message, since, servedAt = since }: Holder): boolean =>
    message === contender.message || servedAt >= (contender.replacesSince ?? Infinity);
  const isApproved = (holder: Holder): boolean => contender.repeats?.includes(holder.id) === true;
  // A hook makes its call for every message on purpose, and could never get an approval.
  const isHookAgain = (holder: Holder): boolean => Boolean(holder.byHook && contender.byHook);
  const counts = (holder: Holder): boolean => isOwn(holder) || (holder.status !== "failed" && !isHookAgain(holder));
  const holding = holders.filter((holder) => isHolding(holder, now) && counts(holder));
  const done = holding.findLast(
    (each) => each.status === "done" && (isOwn(each) || isApproved(each) || endedUnseen(each, contender)),
  );
  if (done) return { type: "done", holder: done };
  const open = holding.filter((each) => each.status !== "done" && !isApproved(each));
  if (open.some((each) => isOwn(each) && isRunning(each, now))) return { type: "busy" };
  return open.length > 0 ? { type: "unsettled", holders: open } : { type: "free" };
}

/** Whether the holder ended where the contender's model could not see it, so that the contender is a repeat of it. */
function endedUnseen(holder: Holder, { startedAt = Infinity, background = [] }: Contender): boolean {
  const { callId, wasUnknown, endedAt = 0, source } = holder;
  return (
    background.includes(callId) || (wasUnknown === true && endedAt + (source === "tool" ? NEWS_MS : 0) > startedAt)
  );
}

/** The claim's workflow and each reader of its history apply the same notes, so they agree on who holds it. */
export function applyNote(holders: Holder[], note: Note): Holder[] {
  if (note.type === "release")
    return holders.map((each) => (note.holders.includes(each.id) ? { ...each, released: true } : each));
  if (note.type === "erase") return holders.map((each) => (note.holders.includes(each.id) ? erased(each) : each));
  const known = holders.find(({ id }) => id === note.holder.id);
  const others = holders.filter((each) => each !== known);
  const holder = note.type === "take" ? afterTake(note, known, others) : afterReport(note, known);
  return holder ? [...others, holder] : holders;
}

function erased({ id, status, keepMs, since, dueAt, endedAt, byHook, released }: Holder): Holder {
  const nobody = { workflowId: "", callId: "", actor: "" };
  return { id, status, keepMs, since, dueAt, endedAt, byHook, released, source: "tool", ...nobody };
}

export function tagsOfHolder({ workflowId, taskQueue, ...holder }: Holder): string[] {
  return taskQueue === undefined ? [] : tagsOf({ workflowId, actor: actorIn(holder), taskQueue });
}

function afterTake(
  { holder, contender }: Extract<Note, { type: "take" }>,
  known: Holder | undefined,
  others: Holder[],
): Holder | undefined {
  // A request that timed out may still arrive, after its attempt has reported that it did not start.
  const isStale = known && (known.since === holder.since || isHolding(known, holder.since));
  return !isStale && verdictOf(others, contender, holder.since).type === "free" ? holder : undefined;
}

function afterReport(
  { holder, late }: Extract<Note, { type: "report" }>,
  known: Holder | undefined,
): Holder | undefined {
  const outranks = holder.source === "tool" && known?.source !== "tool";
  if (known && hasEnded(known) && !outranks) return undefined;
  // This is no news, and the conversation would take it for the outcome of the call's next attempt.
  if (known?.status === "free" && holder.status === "free") return undefined;
  const { since = holder.since, call = holder.call, released, listed } = known ?? {};
  const wasGivenUp = known !== undefined && (listed || known.status === "unknown" || hasEnded(known));
  const wasUnknown = (wasGivenUp && hasEnded(holder)) || undefined;
  // An attempt that changed nothing is reported only if it was given up, since its call may have made another.
  const mayBeUnheard = wasUnknown || (holder.status === "done" && (late || !known));
  const hasNews = (mayBeUnheard && holder.source !== "operator") || undefined;
  return { ...holder, since, call, released, listed, wasUnknown, hasNews };
}

export function holderOf(ref: HolderRef, { task, tool }: HolderCall, runsForMs: number): Holder {
  const { holder: id, message, servedAt, keepMs, lookUp } = ref;
  const since = Date.now();
  return {
    id,
    status: "running",
    message,
    servedAt,
    keepMs,
    lookUp,
    workflowId: task.claim.root,
    taskQueue: task.claim.taskQueue,
    callId: task.callId,
    ...actorFields(task.actor),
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
  return {
    ...holder,
    status: hasRun ? "done" : outcome.unproven ? "failed" : "free",
    outcome,
    source,
    endedAt: Date.now(),
  };
}

export function hasEnded({ status }: Holder): boolean {
  return status !== "running" && status !== "unknown";
}

export function isRunning({ status, dueAt }: Holder, now: number): boolean {
  return status === "running" && now < dueAt;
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
  return endedAt + Math.max(LINGER_MS, status !== "free" && !released ? keepMs : 0);
}
