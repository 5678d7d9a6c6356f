// Keeps what a turn knows of its effects. Only this module writes a turn's `unsettled`, `unclaimed`, `order` and `effects`.

import { patched, workflowInfo } from "@temporalio/workflow";
import { COUNTS } from "../../core/base/sizes.ts";
import type { CallStatus, KeyOrigin } from "../../core/journal/outcome.ts";
import { type BaseTask, type CallResult, markOf } from "../../core/wire/activities.ts";
import type { Report } from "../../core/wire/children.ts";
import { epochInCrowd, joinCrowds, withCall } from "../../core/wire/crowd.ts";
import { afterStep, type EffectOrder, epochOf, type Serves } from "../../core/wire/effect.ts";
import { takenOverBy } from "../rewind/line.ts";
import { type Child, type ConversationView, firstRunIdOf, specOf, type Turn } from "../state.ts";
import { stepEntries } from "../step/open-step.ts";
import type { KnownCall } from "./call.ts";
import { doubtsFor } from "./doubts.ts";

export const CLAIMS_PATCH = "claims";

/** The fields of a call's task by which its activity can tell that it repeats another call. */
export function effectFieldsOf(
  conversation: ConversationView,
  known: KnownCall,
): Pick<BaseTask, "serves" | "order" | "doubts" | "claim"> {
  const { turn, call, tool } = known;
  if (tool.effect === "read" || tool.runs?.in === "agent" || !patched(CLAIMS_PATCH)) return {};
  const serves = servesOf(conversation, turn);
  if (tool.effect === "idempotent") {
    const order = orderForCall(orderOf(conversation, turn), known);
    return { serves, order, doubts: doubtsFor(conversation.state, known) };
  }
  const { workflowId, taskQueue } = workflowInfo();
  const root = conversation.state.parent?.root ?? workflowId;
  const approval = stepEntries(conversation, "request").find(
    ({ request }) => request.callId === call.id && request.kind !== "consent",
  );
  const notifies = specOf(conversation).notifies || undefined;
  return { serves, claim: { root, taskQueue, notifies, repeats: approval?.repeats } };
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

/** What the activity of an `idempotent` call with that mark has made its key from, unless it repeated one in doubt. */
export function ownOriginOf(conversation: ConversationView, known: KnownCall, mark: string): KeyOrigin {
  const { turn, call, tool } = known;
  const { inherits, keyed = [], ...serves } = servesOf(conversation, turn);
  const taken = [...(inherits?.deeds.list ?? []), ...keyed].find((deed) => deed.keys && deed.mark === mark);
  const order = orderOf(conversation, turn);
  // The step's own list lacks only a call that was cancelled.
  const epoch = epochInCrowd(order.made ?? {}, markOf(tool.name, call.input));
  const keys = taken?.keys ?? inherits?.keys ?? [serves.conversation, serves.message];
  return [...keys, epoch ?? epochOf(orderForCall(order, known), mark)];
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
