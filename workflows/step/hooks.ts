import { CancellationScope } from "@temporalio/workflow";
import { HOOK_LIMITS } from "../../core/define/hooks.ts";
import { entriesOf, lastOf } from "../../core/journal/entries.ts";
import type { TurnErrorReason, TurnFailure } from "../../core/journal/turn-error.ts";
import { isHandedBack } from "../../core/wire/activities.ts";
import type { HookResult, HookTask, MadeCall } from "../../core/wire/hooks.ts";
import { activityFailure, DEADLINE_SLACK_MS, offerActivity } from "../activities.ts";
import { endStepEffects } from "../calls/effects.ts";
import { runHookCalls } from "../calls/hook-calls.ts";
import { CANCELLED, TurnStop } from "../errors.ts";
import { recordWarnings } from "../record.ts";
import { actorOf, type Conversation, type ConversationView, specOf, type Turn, tokenOf } from "../state.ts";

/** These turns never got under way, or the user wants no more of them. */
const WITHOUT_AFTER_TURN: readonly TurnErrorReason[] = ["cancelled", "unknown_agent", "agent_failed", "hook_failed"];

/** Its notes go into the journal only when they differ from those that the model already has. */
export async function beforeTurn(conversation: Conversation, turn: Turn): Promise<void> {
  const { journal } = conversation;
  const text = (await runHook(conversation, turn, { hook: "beforeTurn" })) ?? "";
  turn.owesBeforeTurn = undefined;
  turn.namedInputs = undefined;
  const last = lastOf(journal.context, "notes");
  const ends = last ? entriesOf(journal.context, "turn_end") : [];
  const isWithheld = ends.some(({ turn: id, error }) => id === last?.turn && error?.reason === "blocked");
  if (text !== (last?.text ?? "") || (isWithheld && text)) journal.append(turn.id, { type: "notes", text });
}

/** The turn's outcome stands whatever happens here, and a cancel that comes this late stops nothing. */
export async function afterTurn(conversation: Conversation, turn: Turn, error: TurnFailure | undefined): Promise<void> {
  if (error && WITHOUT_AFTER_TURN.includes(error.reason)) return;
  const own = { hook: "afterTurn", error: error && { reason: error.reason, message: error.message } } as const;
  try {
    await CancellationScope.nonCancellable(() => runHook(conversation, { ...turn, cancelled: false }, own));
  } catch (stop) {
    if (!(stop instanceof TurnStop)) throw stop;
    recordWarnings(conversation.journal, turn, [stop.failure.message]);
  }
}

/** Runs the hook's function, then the calls that it stopped at, then the function again, until it returns. */
async function runHook(
  conversation: Conversation,
  turn: Turn,
  own: Pick<HookTask, "hook" | "error">,
): Promise<string | undefined> {
  const { state, journal } = conversation;
  if (!specOf(conversation).hooks?.includes(own.hook)) return undefined;
  for (const made: MadeCall[] = []; ; ) {
    const result = await runFunction(conversation, {
      ...own,
      agent: state.agent,
      actor: actorOf(conversation),
      token: tokenOf(conversation),
      turn: turn.id,
      telemetry: turn.telemetry,
      startedAt: turn.startedAt,
      at: journal.head,
      made,
    });
    if ("done" in result) return result.notes;
    made.push(...(await runHookCalls(conversation, turn, { hook: own.hook, wants: result.wants, made })));
    endStepEffects(turn);
    if (turn.cancelled) throw new TurnStop(CANCELLED.reason, CANCELLED.message);
  }
}

async function runFunction(conversation: ConversationView, task: HookTask): Promise<HookResult> {
  const failed = (cause: string): TurnStop => new TurnStop("hook_failed", `${task.hook} failed: ${cause}`);
  const result = await offerActivity("outlast.hook", task, {
    graceMs: specOf(conversation).deployGraceMs,
    summary: task.hook,
    startToCloseTimeout: HOOK_LIMITS.timeoutMs + 2 * DEADLINE_SLACK_MS,
    retry: { maximumAttempts: HOOK_LIMITS.attempts },
  }).catch((error: unknown) => {
    throw failed(activityFailure(error).message);
  });
  if (isHandedBack(result)) throw failed(result.handedBack);
  return result;
}
