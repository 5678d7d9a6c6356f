// Delivers each turn's ending to the agent's `onTurnEnd`.
import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import { CancellationScope, patched, scheduleLocalActivity, startChild, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../core/base/hash.ts";
import { jsonBytes } from "../core/base/json.ts";
import type { EndedCall, TurnEnd } from "../core/define/turn-end.ts";
import { type EntryOf, entriesOf, lastOf } from "../core/journal/entries.ts";
import { NO_USAGE } from "../core/journal/usage.ts";
import { answerOf, type UncheckedCall } from "../core/views/answer.ts";
import { TURN_END_LIMITS, TURN_END_WORKFLOW_TYPE } from "../core/wire/turn-end.ts";
import { DEADLINE_SLACK_MS, runActivity } from "./activities.ts";
import { onReset } from "./reset.ts";
import { actorOf, type Conversation, type ConversationView, firstRunIdOf } from "./state.ts";

/** Keeps trying until `onTurnEnd` returns, even after its conversation has ended. Giving up would lose a charge. */
export async function outlastTurnEnd(end: TurnEnd): Promise<void> {
  await CancellationScope.nonCancellable(() =>
    runActivity("outlast.turnEnd", end, {
      startToCloseTimeout: TURN_END_LIMITS.timeoutMs + DEADLINE_SLACK_MS,
      retry: { initialInterval: "500ms", maximumInterval: "1m" },
    }),
  );
}

/** Gathers what an ending needs: what is spent after a reset, and each call, which a compaction may take away. */
export function prepareTurnEnds({ state, journal }: Conversation): void {
  onReset(() => {
    state.unreported = undefined;
  });
  journal.watch((entry) => {
    if (entry.type !== "outcome" || !journal.spec?.onTurnEnd) return;
    state.endedCalls ??= [];
    const { callId: id, tool, status } = entry;
    if (state.endedCalls.length < TURN_END_LIMITS.calls) state.endedCalls.push({ id, tool, status });
  });
}

/** The agent that took over may be the first with an `onTurnEnd`, which must hear of the turn's earlier calls too. */
export function catchUpOnCalls({ state, journal }: Conversation, turn: string): void {
  if (!journal.spec?.onTurnEnd || state.endedCalls) return;
  const ended = entriesOf(journal.context, "outcome").filter((entry) => entry.turn === turn);
  state.endedCalls = ended
    .slice(0, TURN_END_LIMITS.calls)
    .map(({ callId: id, tool, status }) => ({ id, tool, status }));
}

/** Whether this conversation's usage reaches an `onTurnEnd`. A sub-agent's own must then not count it again. */
export function isReported({ state, journal }: ConversationView): true | undefined {
  return state.parent?.reported ?? journal.spec?.onTurnEnd;
}

/** Whether the turn that has just ended may have an `onTurnEnd` to tell. */
export function mayOweTurnEnd({ state, journal }: ConversationView): boolean {
  if (state.parent?.reported) return false;
  if (journal.spec) return journal.spec.onTurnEnd === true;
  return lastOf(journal.context, "turn_end")?.error?.reason !== "unknown_agent" && patched("turn-end-without-spec");
}

/** Hands the ending to a workflow of its own, so that a receiver that is down holds up no turn, rollover or end. */
export async function startTurnEnd(conversation: Conversation): Promise<void> {
  const { state, journal } = conversation;
  const end = endOf(conversation);
  const { earlier } = lastOf(journal.context, "turn_end") as EntryOf<"turn_end">;
  const { unreported = NO_USAGE } = state;
  state.endedCalls = undefined;
  state.unreported = undefined;
  if (!journal.spec && !(await hasHook(end.agent))) return;
  if (await startOnce(hashOf(firstRunIdOf(conversation), end.messageId, earlier), end)) return;
  // The turn has ended before, in a run that was then reset. That ending counted all up to the reset's point.
  const idempotencyKey = hashOf(end.idempotencyKey);
  await startOnce(idempotencyKey, { ...end, idempotencyKey, usage: unreported });
}

/** False if that id has been used. */
async function startOnce(id: string, end: TurnEnd): Promise<boolean> {
  try {
    await startChild(TURN_END_WORKFLOW_TYPE, {
      // No agent's name has a colon, so this is no conversation's id.
      workflowId: `outlast:turn-end/${id}`,
      args: [end],
      workflowIdReusePolicy: "REJECT_DUPLICATE",
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
      staticSummary: "onTurnEnd",
    });
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

/** For a first turn that ended before its agent was resolved. Such a turn has used nothing. */
function hasHook(agent: string): Promise<boolean> {
  const options = { startToCloseTimeout: "5s", retry: { maximumAttempts: 1 } } as const;
  return scheduleLocalActivity<boolean>("outlast.hasTurnEnd", [{ agent }], options).catch(() => false);
}

function endOf(conversation: ConversationView): TurnEnd {
  const { state, journal } = conversation;
  const { seq, at, turn, error, usage } = lastOf(journal.context, "turn_end") as EntryOf<"turn_end">;
  const answer = answerOf(journal.context.filter((entry) => entry.turn === turn));
  const inScripts = answerOf(journal.held.filter((entry) => entry.turn === turn)).calls.filter(
    (call) => call.parentCallId,
  );
  return {
    // After a reset another ending may have the same position, but not the same time.
    idempotencyKey: hashOf(firstRunIdOf(conversation), seq, at),
    agent: journal.spec?.onTurnEndOf ?? state.agent,
    actor: actorOf(conversation),
    workflowId: workflowInfo().workflowId,
    messageId: turn,
    endedAt: new Date(at).toISOString(),
    text: answer.text,
    error: error && { reason: error.reason, message: error.message },
    calls: withInputs(state.endedCalls ?? [], [...answer.calls, ...inScripts]),
    usage,
  };
}

function withInputs(ended: readonly EndedCall[], inContext: readonly UncheckedCall[]): EndedCall[] {
  const known = new Map(inContext.map((call) => [call.id, call]));
  let left: number = TURN_END_LIMITS.inputBytes;
  return ended.map((call) => {
    const { input, status } = known.get(call.id) ?? call;
    left -= input === undefined ? 0 : jsonBytes(input);
    return { ...call, status, input: left >= 0 ? input : undefined };
  });
}
