import { CancellationScope } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { HOOK_LIMITS, type HookName } from "../../core/define/hooks.ts";
import { entriesOf, lastOf } from "../../core/journal/entries.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import type { TurnErrorReason, TurnFailure } from "../../core/journal/turn-error.ts";
import { ATTEMPTS, isHandedBack } from "../../core/wire/activities.ts";
import type { HookResult, HookTask, MadeCall, WantedCall } from "../../core/wire/hooks.ts";
import { activityFailure, DEADLINE_SLACK_MS, offerActivity } from "../activities.ts";
import { executeCall } from "../calls/attempts.ts";
import type { KnownCall } from "../calls/call.ts";
import { endStepEffects } from "../calls/effects.ts";
import { settleUnknown } from "../calls/unknown.ts";
import { runForeignForHook } from "../children/foreign.ts";
import { CANCELLED, TurnStop } from "../errors.ts";
import { recordWarnings } from "../record.ts";
import {
  actorOf,
  type Conversation,
  type ConversationView,
  firstRunIdOf,
  specOf,
  type Turn,
  tokenOf,
} from "../state.ts";
import { applyWishes } from "../wakeups.ts";

/** These turns never got under way, or the user wants no more of them. */
const WITHOUT_AFTER_TURN: readonly TurnErrorReason[] = [
  "cancelled",
  "unknown_agent",
  "agent_failed",
  "hook_failed",
  "replace_failed",
];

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
    retry: { maximumAttempts: ATTEMPTS.withLost },
  }).catch((error: unknown) => {
    throw failed(activityFailure(error).message);
  });
  if (isHandedBack(result)) throw failed(result.handedBack);
  return result;
}

/** Makes the calls that a hook stopped at, as the model's are made. The journal gets each without its result. */
function runHookCalls(
  conversation: Conversation,
  turn: Turn,
  { hook, wants, made }: { hook: HookName; wants: readonly WantedCall[]; made: readonly MadeCall[] },
): Promise<MadeCall[]> {
  const { journal } = conversation;
  const at = journal.head;
  const used = jsonBytes([made, wants.map(({ input }) => input)]);
  const room = Math.max(0, Math.floor((HOOK_LIMITS.bytes - used) / wants.length));

  return Promise.all(
    wants.map(async (wanted, index) => {
      const { name, key } = wanted;
      const input = firstInputOf(turn, wanted);
      const callId = `hook_${at.seq}_${index + 1}`;
      const tool = "tool" in wanted ? wanted.tool.name : name;
      // `afterTurn` runs at each end of a turn that is retried, and its calls are new each time.
      const end = hook === "afterTurn" && turn.retry ? [turn.retry.at] : [];
      // Each agent that takes over runs a hook of its own.
      const agent = turn.handoffs ? [turn.handoffs] : [];
      const seed = hashOf(firstRunIdOf(conversation), turn.id, hook, made.length + index, ...end, ...agent);
      const outcome =
        "outcome" in wanted
          ? wanted.outcome
          : await runHookCall(conversation, {
              turn,
              call: { type: "call", id: callId, tool, input },
              tool: { ...wanted.tool, holds: false },
              place: { at, seed, room, hook },
            });
      const {
        status,
        result,
        error,
        attempts,
        cached,
        fallback,
        input: repaired,
      } = applyWishes(conversation, { turn: turn.id, call: { id: callId, tool, input } }, outcome);
      const forAudit = { attempts, cached, fallback, mended: repaired };
      journal.append(turn.id, { type: "hook_call", hook, callId, tool, input, status, error, ...forAudit });
      return { name, input, key, status, result, error };
    }),
  );
}

function firstInputOf(turn: Turn, { name, key, input }: WantedCall): Json {
  if (!turn.owesBeforeTurn || key === undefined) return input;
  const first = turn.namedInputs?.find((each) => each.name === name && each.key === key);
  if (!first) turn.namedInputs = [...(turn.namedInputs ?? []), { name, key, input }];
  return first?.input ?? input;
}

/** A hook waits for nobody, so what would open a request ends the call instead. */
async function runHookCall(conversation: Conversation, known: KnownCall): Promise<Outcome> {
  if (known.tool.runs?.in === "foreign") return runForeignForHook(conversation, known);
  const result = await executeCall(conversation, known);
  if (result.type === "approval") {
    return failure("not_approved", `Not run: a hook cannot wait for an approval. ${result.reason ?? ""}`.trim());
  }
  return result.outcome.status === "unknown" ? settleUnknown(conversation, known, result) : result.outcome;
}
