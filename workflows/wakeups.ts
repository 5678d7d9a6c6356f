// Wake-ups: times at which a conversation starts a turn by itself. Only this module writes the state's `wakeups`.
// They need no timer of their own, since an idle conversation's one timer is set for the next of them.
import { patched } from "@temporalio/workflow";
import { DEFAULTS } from "../core/base/defaults.ts";
import { isJsonObject, type Json } from "../core/base/json.ts";
import { seqOfCallId } from "../core/base/names.ts";
import { clip } from "../core/base/text.ts";
import { formatMs, formatTime, toMs } from "../core/base/time.ts";
import type { Call } from "../core/journal/entries.ts";
import { failure, type Outcome, refusal, withNote } from "../core/journal/outcome.ts";
import type { Wakeup, WakeWish } from "../core/wire/wakeup.ts";
import { actorOf, type Conversation, type ConversationView, type Queued, specOf } from "./state.ts";
import { toolOfCall } from "./step/open-step.ts";

export interface Wakeups {
  /** The next one first. */
  pending: Pending[];
  /** The turns that wake-ups have started since the user's last message. */
  fired: number;
}

interface Pending extends Wakeup {
  /** Where it belongs in the journal, for an edit to tell whether it goes. */
  seq: number;
  /** A `once` call set it. An edit leaves that call's effect and does not run it again, so it leaves this too. */
  stands?: boolean;
  /** An `idempotent` call set it. An edit leaves that call's effect too, but may run it again. */
  mayRepeat?: true;
  /** That call's outcome was unknown or its turn replaced, so an equal wake-up from a repeat takes its place. */
  unsure?: true;
}

/** A time that has only just passed is meant as now, since the model took a while to write it. */
const JUST_PASSED_MS = 60_000;

export function watchWakeups({ state, journal }: Conversation): void {
  journal.watch((entry) => {
    if (state.wakeups && entry.type === "message" && !entry.ours) state.wakeups.fired = 0;
  });
}

export function wakeupsOf({ state }: ConversationView): Wakeup[] {
  return state.closing ? [] : (state.wakeups?.pending ?? []).map(wakeupOf);
}

function wakeupOf({ id, at, message, callId }: Pending): Wakeup {
  return { id, at, message, callId };
}

export function nextWakeAt({ state }: ConversationView): number {
  const next = state.closing ? undefined : state.wakeups?.pending[0];
  return next ? Date.parse(next.at) : Infinity;
}

/** Takes the next wake-up off the list, as the message that starts its turn. */
export function takeWakeup(conversation: Conversation): Queued | undefined {
  const { wakeups } = conversation.state;
  const due = wakeups?.pending.shift();
  if (!wakeups || !due) return undefined;
  wakeups.fired += 1;
  return {
    id: due.id,
    text: `A wake-up is due. Its message, which the user did not write: ${JSON.stringify(due.message)}`,
    ours: true,
    actor: actorOf(conversation),
    whenBusy: "queue",
    priority: "batch",
    sentAt: Date.now(),
  };
}

/** Sets the wake-ups that a call asked for. The outcome that it returns tells the model of each. */
export function applyWishes(
  conversation: Conversation,
  { turn, call }: { turn: string; call: Pick<Call, "id" | "tool"> & { input?: Json } },
  ended: Outcome,
): Outcome {
  const { wakes: isWakeTool, effect } = toolOfCall(conversation, call) ?? {};
  if (!ended.wishes && !(isWakeTool && ended.status === "ok")) return ended;
  const { wishes = [], ...outcome } = ended;
  // Its outcome was unknown at first, and it has been found not to have taken effect.
  if (outcome.error?.kind === "failed") return outcome;
  const setAll = (): (Wakeup | string)[] =>
    wishes.map((wish, index) =>
      setWakeup(conversation, wish, {
        turn,
        callId: call.id,
        index,
        stands: effect === "once",
        ...(effect === "idempotent" && { mayRepeat: true }),
        ...(outcome.status === "unknown" && { unsure: true }),
      }),
    );
  if (isWakeTool) return { ...outcome, ...wakeToolResult(conversation, outcome.input ?? call.input, setAll) };
  const notes = setAll().map((each) =>
    typeof each === "string" ? `A wake-up was not set: ${each}` : `The wake-up ${each.id} is set for ${each.at}.`,
  );
  return withNote(outcome, clip(notes.join(" "), 400));
}

export function cancelWakeup(conversation: Conversation, { id }: { id?: string }): void {
  dropWakeups(conversation, (wakeup) => wakeup.id === id);
}

/** An edit has replaced the turns from that place on. Their wake-ups go, except those that belong to an effect. */
export function takeBackWakeups(conversation: Conversation, from: number): void {
  for (const each of conversation.state.wakeups?.pending ?? [])
    if (each.seq >= from && each.mayRepeat && patched("idempotent-wakeups-stand"))
      Object.assign(each, { stands: true, unsure: true });
  dropWakeups(conversation, ({ seq, stands }) => seq >= from && !stands);
}

export function dropWakeups({ state, journal }: Conversation, goes: (each: Pending) => boolean): void {
  const { wakeups } = state;
  if (!wakeups) return;
  const dropped = wakeups.pending.filter(goes);
  wakeups.pending = wakeups.pending.filter((each) => !dropped.includes(each));
  for (const wakeup of dropped.map(wakeupOf))
    journal.append(state.turn?.id ?? state.lastMessageId ?? "", { type: "wakeup", change: "cancelled", wakeup });
}

/** A call that both cancels and sets moves a wake-up, so the old one goes first and makes room. */
function wakeToolResult(conversation: Conversation, input: Json | undefined, set: () => (Wakeup | string)[]): Outcome {
  const { timeZone } = specOf(conversation);
  const shown = ({ id, at, message }: Wakeup): Json => ({
    id,
    at: formatTime(Date.parse(at), timeZone),
    message: clip(message, 100),
  });
  const pending = (): Json => wakeupsOf(conversation).map(shown);
  const cancel = isJsonObject(input) && typeof input.cancel === "string" ? input.cancel : "";
  if (cancel && !wakeupsOf(conversation).some(({ id }) => id === cancel))
    return { ...failure("failed", "No wake-up has that id. The result lists those that are set."), result: pending() };
  cancelWakeup(conversation, { id: cancel });
  const [made] = set();
  if (typeof made === "string") return refusal(cancel ? `${made} ${cancel} was cancelled.` : made);
  return { status: "ok", result: made ? shown(made) : { wakeups: pending() } };
}

/** Returns the wake-up, or why it was not set. */
function setWakeup(
  conversation: Conversation,
  wish: WakeWish,
  {
    turn,
    callId,
    index,
    ...flags
  }: { turn: string; callId: string; index: number } & Pick<Pending, "stands" | "mayRepeat" | "unsure">,
): Wakeup | string {
  const { state, journal } = conversation;
  const atMs = "atMs" in wish ? wish.atMs : Date.now() + wish.afterMs;
  const problem = problemWith(conversation, atMs);
  if (problem) return problem;
  dropWakeups(conversation, (each) => each.unsure === true && each.callId !== callId && each.message === wish.message);
  const at = new Date(Math.max(atMs, Date.now())).toISOString();
  const wakeup = { id: `wake_${callId.replace(/^call_/, "")}_${index + 1}`, at, message: wish.message, callId };
  const { seq } = journal.append(turn, { type: "wakeup", change: "set", wakeup });
  const { pending = [], fired = 0 } = state.wakeups ?? {};
  const all = [...pending, { ...wakeup, seq: seqOfCallId(callId) ?? seq, ...flags }];
  state.wakeups = { pending: all.sort((a, b) => Date.parse(a.at) - Date.parse(b.at)), fired };
  return wakeup;
}

function problemWith(conversation: ConversationView, atMs: number): string | undefined {
  const { single, closing, wakeups } = conversation.state;
  const { limits, timeZone } = specOf(conversation);
  const { pending = [], fired = 0 } = wakeups ?? {};
  const most = limits.wakeups ?? DEFAULTS.limits.wakeups;
  const turns = limits.wakeTurns ?? DEFAULTS.limits.wakeTurns;
  const aheadMs = limits.wakeAheadMs ?? toMs(DEFAULTS.limits.wakeAhead);
  if (single || closing) return "this conversation ends with this turn, so it cannot be woken.";
  if (atMs < Date.now() - JUST_PASSED_MS) return `that time has passed. It is ${formatTime(Date.now(), timeZone)}.`;
  if (atMs > Date.now() + aheadMs) return `a wake-up can be at most ${formatMs(aheadMs)} ahead (limits.wakeAhead).`;
  if (pending.length >= most) return `${most} wake-ups are set already (limits.wakeups). Cancel one first.`;
  if (fired + pending.length < turns) return undefined;
  return `wake-ups may start ${turns} turns before the user writes again (limits.wakeTurns).`;
}
