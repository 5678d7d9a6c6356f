// Keeps what a turn knows of its effects. Only this module writes a turn's `unsettled`, `unclaimed`, `order` and `effects`.

import { patched, workflowInfo } from "@temporalio/workflow";
import { COUNTS } from "../../core/base/sizes.ts";
import type { CallStatus, Outcome } from "../../core/journal/outcome.ts";
import { type BaseTask, type CallResult, markOf } from "../../core/wire/activities.ts";
import type { Report } from "../../core/wire/children.ts";
import { epochInCrowd, joinCrowds, withCall } from "../../core/wire/crowd.ts";
import { afterStep, type EffectOrder, epochOf, type KeyOrigin, type Serves } from "../../core/wire/effect.ts";
import { takenOverBy } from "../rewind/line.ts";
import { type Child, type Conversation, type ConversationView, firstRunIdOf, specOf, type Turn } from "../state.ts";
import { stepEntries } from "../step/open-step.ts";
import type { KnownCall } from "./call.ts";
import { doubtedOrigin, noteDoubt } from "./doubts.ts";

export const CLAIMS_PATCH = "claims";

/** The fields of a call's task by which its activity can tell that it repeats another call. */
export function effectFieldsOf(
  conversation: ConversationView,
  known: KnownCall,
): Pick<BaseTask, "serves" | "order" | "claim"> {
  const { turn, call, tool } = known;
  if (tool.effect === "read" || tool.runs?.in === "agent" || !patched(CLAIMS_PATCH)) return {};
  const serves = servesOf(conversation, turn);
  if (tool.effect === "idempotent") return keyFieldsOf(conversation, known, serves);
  const { workflowId, taskQueue } = workflowInfo();
  const root = conversation.state.parent?.root ?? workflowId;
  const approval = stepEntries(conversation, "request").find(
    ({ request }) => request.callId === call.id && request.kind !== "consent",
  );
  const notifies = specOf(conversation).notifies || undefined;
  return { serves, claim: { root, taskQueue, notifies, repeats: approval?.repeats } };
}

function keyFieldsOf(
  conversation: ConversationView,
  known: KnownCall,
  serves: Serves,
): Pick<BaseTask, "serves" | "order"> {
  const order = orderForCall(orderOf(conversation, known.turn), known);
  const doubted = conversation.state.doubts && originsOf(conversation, known)?.doubted;
  if (!doubted) return { serves, order };
  const { epoch, ...served } = doubted;
  return { serves: { ...serves, ...served, keyed: undefined, inherits: undefined }, order: { epoch, latest: {} } };
}

/** Keeps the key of an `idempotent` call that may have taken effect, for an equal call. */
export function noteKeyedCall(conversation: Conversation, known: KnownCall, outcome: Outcome): void {
  const { made } = orderOf(conversation, known.turn);
  // A step has that list once a call has begun with a key by order. A call that was cancelled may not be on it.
  const origins = (made || outcome.unproven) && originsOf(conversation, known);
  if (!origins) return;
  const { mark, own, doubted } = origins;
  // Only the step's own list knows the epoch of arguments that had a default taken out.
  const first = doubted ?? { ...own, epoch: (made && epochInCrowd(made, mark)) ?? own.epoch };
  noteDoubt(conversation.state, { callId: known.call.id, mark, first, last: own }, outcome);
}

/** Where a call's key comes from: by itself, and if it repeats one in doubt. A hook or a script may repeat on purpose. */
function originsOf(
  conversation: ConversationView,
  known: KnownCall,
): { mark: string; own: KeyOrigin; doubted: KeyOrigin | undefined } | undefined {
  const { turn, call, tool, place } = known;
  if (place.hook || place.script?.again || tool.policy.repeatable) return undefined;
  const mark = markOf(tool.name, call.input);
  const serves = servesOf(conversation, turn);
  const taken = [...(serves.inherits?.deeds.list ?? []), ...(serves.keyed ?? [])];
  const keys = taken.find((deed) => deed.keys && deed.mark === mark)?.keys ?? serves.inherits?.keys;
  const [first, message] = keys ?? [serves.conversation, serves.message];
  const own = { conversation: first, message, epoch: epochOf(orderForCall(orderOf(conversation, turn), known), mark) };
  return { mark, own, doubted: doubtedOrigin(conversation.state, turn, mark, own) };
}

export function servesOf(conversation: ConversationView, turn: Turn): Serves {
  const { state } = conversation;
  const serves: Serves = state.parent?.serves ?? {
    conversation: firstRunIdOf(conversation),
    message: turn.serves ?? turn.id,
    startedAt: turn.startedAt,
    background: state.children.flatMap(({ detached, callId }) => (detached ? callId : [])),
    ...takenOverBy(state, turn.serves ?? turn.id),
  };
  const undone = state.undo?.undoneKeys;
  return undone ? { ...serves, undone: [...(serves.undone ?? []), ...undone] } : serves;
}

/** The order as the last step left it, which a sub-agent of this step starts from. */
export function orderBefore(conversation: ConversationView, turn: Turn): EffectOrder {
  const { epoch, latest, seen, crowd } = orderOf(conversation, turn);
  return { epoch, latest, seen, crowd };
}

/** As much of that order as an `idempotent` call's key depends on. */
function orderForCall({ epoch, latest, seen, crowd }: EffectOrder, { tool, call }: KnownCall): EffectOrder {
  const repeated = crowd && epochInCrowd(crowd, markOf(tool.name, call.input));
  return repeated === undefined ? { epoch, latest, seen } : { epoch: repeated, latest: {} };
}

/** Records what a call may have done, which the idempotency keys and approvals of later calls depend on. */
export function noteEffect(
  conversation: ConversationView,
  known: KnownCall,
  { result, hasClaims }: { result: CallResult; hasClaims: boolean },
): void {
  const { turn, call, tool } = known;
  if (tool.effect === "read" || tool.runs?.in === "agent") return;
  const mark = result.type === "outcome" ? result.mark : undefined;
  if (tool.effect === "once" && mark) noteUnsettled(turn, mark);
  const order = orderOf(conversation, turn);
  const effect = tool.effect === "once" ? effectOf(known, result, order) : (mark ?? effectOf(known, result, order));
  if (!effect) return;
  const made =
    tool.effect === "idempotent" && hasClaims
      ? withCall(order.made ?? {}, epochOf(orderForCall(order, known), effect), markOf(tool.name, call.input))
      : order.made;
  turn.order = { ...order, open: [...(order.open ?? []), effect], made };
  if (!hasClaims) turn.unclaimed = [...(turn.unclaimed ?? []), effect];
}

/** Records a call that has no claim and may have taken effect, so that the same call again needs an approval. */
export function noteUnsettled(turn: Turn, mark: string): void {
  turn.unsettled.push(mark);
}

/** Takes over what a sub-agent has reported of its own effects. */
export function noteSubAgentEffects(conversation: ConversationView, turn: Turn, child: Child): void {
  const { unsettled, marks = [], order: reported } = child.report as Report;
  const order = orderOf(conversation, turn);
  if (reported) {
    const { crowd, ...rest } = reported;
    turn.order = { ...order, reported: [...(order.reported ?? []), rest] };
    if (crowd && reported.epoch !== order.epoch)
      turn.order = { ...turn.order, made: joinCrowds(order.made ?? {}, crowd), isCrowded: true };
  }
  turn.unsettled = [...new Set([...turn.unsettled, ...marks, ...(unsettled ? [child.mark] : [])])];
}

/** Records how a call to a tool with an effect has ended, for a sub-agent to tell its parent. */
export function noteStatus(turn: Turn, tool: string, status: CallStatus): void {
  const effect = `${tool} ${status}` as const;
  if (status !== "invalid" && status !== "denied" && !turn.effects.includes(effect)) turn.effects.push(effect);
}

/** Reads back what `noteStatus` recorded. A tool's name has no space. */
export function statusesOf({ effects }: Turn): { tool: string; status: CallStatus }[] {
  return effects.map((each) => each.split(" ") as [string, CallStatus]).map(([tool, status]) => ({ tool, status }));
}

/** A script may have thousands of effects, and each later `idempotent` call would be sent all their marks. */
export function limitOpenEffects(turn: Turn): void {
  const { order } = turn;
  if (!order?.open || order.open.length <= COUNTS.callsInReply) return;
  turn.order = { ...order, open: [...new Set(order.open)].filter((mark) => mark in order.latest), isCrowded: true };
}

export function endStepEffects(turn: Turn): void {
  turn.order &&= afterStep(turn.order);
}

/**
 * The call's mark, if it counts as an effect. After a reset a `once` call is a repeat, and must move the order as it did
 * when it ran. A repeat of one that the turn has seen does not.
 */
function effectOf({ tool, call }: KnownCall, result: CallResult, { seen }: EffectOrder): string | undefined {
  const outcome = result.type === "outcome" ? result.outcome : undefined;
  const mark = markOf(tool.name, (result.type === "approval" ? result.input : outcome?.input) ?? call.input);
  const mayHaveRun =
    ["ok", "running", "unknown"].includes(outcome?.status ?? "") || outcome?.error?.kind === "bad_result";
  const isRepeat = outcome?.error?.kind === "already_done" || (result.type === "approval" && result.repeats);
  return mayHaveRun || (isRepeat && seen?.includes(mark) === false) ? mark : undefined;
}

/** A turn that a background result starts does not know the order of the turn that it serves, so it starts its own. */
function orderOf({ state }: ConversationView, turn: Turn): EffectOrder {
  const first = turn.serves && !turn.replaces ? { epoch: turn.id, latest: {} } : { epoch: "", latest: {}, seen: [] };
  return turn.order ?? state.parent?.order ?? first;
}

/** Marks of the calls without a claim that may have taken effect: this turn's, its callers', and those in the background. */
export function unsettledIn({ state }: ConversationView, turn: Turn): string[] {
  const running = state.children.flatMap(({ detached, claimed, mark }) => (detached && !claimed ? mark : []));
  return [...new Set([...turn.unsettled, ...(turn.unclaimed ?? []), ...(state.parent?.unsettled ?? []), ...running])];
}
