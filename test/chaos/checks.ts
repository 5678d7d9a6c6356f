import { isDeepStrictEqual } from "node:util";
import type { ConversationEvent, TurnError } from "outlast";
import { ofType } from "../support/events.ts";
import type { Evidence } from "./evidence.ts";
import { isCut, isOnce, isReporting, isUndo, type Ledger, resultOf } from "./ledger.ts";
import { OPERATOR } from "./operator.ts";
import { replyTo } from "./script.ts";

/** The ledger alone decides this, whichever calls, conversations and resets were behind its effects. */
export function* repeatsIn({ effects }: Ledger): Iterable<string> {
  for (const [op, reports] of effects) {
    const { tool } = reports[0]!;
    if (isOnce(tool) && reports.length > 1)
      yield `no effect repeats: ${tool} ${op} took effect ${reports.length} times`;
    const keys = new Set(reports.map(({ key }) => key));
    // All calls to that tool have one name.
    if (!isOnce(tool) && tool !== "look_cached" && keys.size > 1)
      yield `no effect repeats: ${tool} ${op} ran under ${keys.size} idempotency keys`;
  }
}

/** A late heartbeat, a cut network and a reset are no reason to stop a tool in the middle of its effect. */
export function* abortsIn({ reports }: Ledger): Iterable<string> {
  for (const report of reports) {
    if (report.point !== "aborted" || /cancelled|shut down|TimeoutError/.test(report.why!)) continue;
    yield `no effect is aborted without cause: ${report.tool} ${report.op}: ${report.why}`;
  }
}

/** Each promise, as a function that yields every breach of it in one conversation. */
const CHECKS: Record<string, (evidence: Evidence) => Iterable<string>> = {
  *"every accepted message ends once"({ messages, transcript }) {
    for (const { id, expected, cancelled, outcome } of messages) {
      const own = transcript.filter(({ turn }) => turn === id);
      const [starts, ends] = [ofType(own, "turn_started").length, ofType(own, "turn_ended").length];
      if (starts !== 1 || ends !== 1) yield `${id} started ${starts} times and ended ${ends} times`;
      const isCancel = cancelled && (outcome as TurnError).reason === "cancelled";
      const said = outcome instanceof Error ? String(outcome) : outcome.text;
      if (!isCancel && said !== expected) yield `${id} gave: ${said}`;
    }
  },

  *"every call is reported truthfully"({ calls, strays }) {
    for (const op of strays) yield `${op} took effect, and is not in the transcript`;
    for (const { op, tool, ends, isResolved, wasReset, effects, others } of calls) {
      // After a reset, the late outcome may be that of the call which the reset took back.
      const hasFailedLate = (ends[0]?.status === "unknown" || wasReset) && ends[1]?.status === "error";
      if (ends.length !== (hasFailedLate ? 2 : 1)) yield `${tool} ${op} has ${ends.length} outcomes`;
      // A sub-agent's own calls are checked in its own transcript, and Outlast's other tools further down.
      if (!isReporting(tool)) continue;
      const { status, error } = ends.at(-1) ?? {};
      if (status === "ok" && effects.length === 0) yield `${tool} ${op} is reported as done, and never ran`;
      if ((isResolved || error?.kind === "already_done") && effects.length + others.length === 0)
        yield `${tool} ${op} is reported as done, and no call did it`;
      // The call never passed its gates, so the effect is from before the reset.
      if (wasReset && (status === "denied" || error?.kind === "unavailable")) continue;
      const isNotRun = isOnce(tool)
        ? status !== "ok" && status !== "unknown"
        : tool.startsWith("put") && /Not run|changed nothing/.test(error?.message ?? "");
      if (isNotRun && effects.length > 0) yield `${tool} ${op} ran, and is reported as ${status}: ${error?.message}`;
    }
  },

  *"every unknown outcome comes to an end"({ calls, records, workflowId }) {
    for (const { op, tool, callId, ends, isEarly, wasReset, effects, others } of calls) {
      if (ends[0]?.status !== "unknown" || !isOnce(tool)) continue;
      // The audit trail hears of this even after the conversation has closed.
      const own = records.filter(({ conversation }) => conversation === workflowId);
      // A reset may give a background call another id, after it was settled under the first.
      const hash = wasReset && own.findLast((record) => record.callId === callId)?.argumentsHash;
      const last = own
        .filter((record) => record.callId === callId || (hash && record.argumentsHash === hash))
        .findLast(({ kind, status }) => kind === "late" || status === "settled");
      const hasHappened = last?.happened ?? last?.status === "ok";
      if (!last && isEarly) continue;
      if (!last) yield `${tool} ${op} is not listed, though nobody settled it and its tool never said how it ended`;
      else if (hasHappened ? effects.length + others.length === 0 : effects.length > 0)
        yield `${tool} ${op} took effect ${effects.length} times, and is on record as ${JSON.stringify(last)}`;
    }
  },

  *"every result is its own call's"({ calls, results }) {
    for (const { op, tool, callId, ends } of calls) {
      const { result } = ends[0] ?? {};
      // An operator, `reconcile` and a hook's event give no result, and these tools give one of another kind.
      if (result == null || !isReporting(tool) || tool === "pay_command") continue;
      if (!isCut(tool) && result !== resultOf({ tool, op }))
        yield `${tool} ${op} gave ${JSON.stringify(result).slice(0, 200)}`;
      // Only the cut result is left of one that came while storage was down.
      if (isCut(tool) && results[callId] !== resultOf({ tool, op }) && results[callId] !== result) {
        yield `the whole of ${op} is ${String(results[callId]).slice(0, 200)}`;
      }
    }
  },

  *"a script makes each of its calls once"({ calls, messages }) {
    for (const { tool, callId, turn, ends } of calls) {
      if (tool !== "run_code") continue;
      const { status, result, error } = ends[0] ?? {};
      const made = calls.filter(({ parentCallId }) => parentCallId === callId).length;
      if (status !== "ok" && messages.some(({ id, cancelled }) => id === turn && cancelled)) continue;
      if (result !== made) yield `that of ${turn} has ${made} calls, and gave ${JSON.stringify(result ?? error)}`;
    }
  },

  *"a question gets its reply, a wake-up is set and a handoff happens"({ calls, transcript }) {
    for (const { tool, input, turn, ends } of calls) {
      const own = transcript.filter((event) => event.turn === turn);
      const { question = "" } = input as { question?: string };
      const isKept = {
        ask_user: ends[0]?.result === replyTo(question) && ofType(own, "turn_steered").length === 1,
        remind: ofType(own, "wakeup_set").length === 1,
        hand_over: ofType(own, "handed_off").length === 1,
      }[tool];
      if (isKept === false) yield `${tool} of ${turn} ended as ${JSON.stringify(ends)}`;
    }
  },

  *"an undone turn's effects are undone, or reported"({ calls, transcript, undone, undos }) {
    for (const { op, tool, callId, turn, effects } of calls) {
      if (tool !== "pay_undoable") continue;
      const said = (type: "call_undone" | "call_not_undone") =>
        ofType(transcript, type).some((event) => event.callId === callId);
      const isUndone = undos.some((each) => each.op === `${op}.undo`);
      if (isUndone && (effects.length === 0 || !undone.includes(turn))) yield `${op} was undone without cause`;
      if (said("call_undone") && !isUndone) yield `${op} is reported as undone, and its undo never ran`;
      if (effects.length > 0 && !said("call_undone") && !said("call_not_undone"))
        yield `nothing says whether ${op} was undone`;
    }
  },

  *"a scheduled run's result is delivered"({ deliveries, messages, workflowId }) {
    if (!workflowId.startsWith("clerk/")) return;
    const distinct = new Set(deliveries.map(({ key, text }) => `${key} ${text}`));
    if (distinct.size !== 1 || deliveries[0]!.text !== messages[0]!.expected) yield `onResult got [${[...distinct]}]`;
  },

  *"a request has one decision, and only an approved call runs"({ calls, decisions, resets, transcript }) {
    const answers = ofType(transcript, "request_answered");
    const approved = new Set<string>();
    for (const { request, turn } of ofType(transcript, "request_opened")) {
      const own = answers.filter(({ requestId }) => requestId === request.id);
      // A held call stays unknown when its turn is cancelled, and is settled later under the same id.
      const isSettledLater = own[0]?.verdict !== "settled" && own[1]?.verdict === "settled";
      if (own.length !== (isSettledLater ? 2 : 1)) yield `${request.id} has ${own.length} decisions`;
      if (own[0]?.verdict === "approved") approved.add(request.callId);
      // A reset takes decisions back.
      if (resets.includes(turn)) continue;
      for (const { by } of decisions.filter(({ requestId }) => requestId === request.id)) {
        if (by !== own[isSettledLater ? 1 : 0]?.by && by !== own[0]?.by)
          yield `the ${by} was told that it decided ${request.id}, but ${own[0]?.by} did`;
      }
    }
    for (const { op, tool, callId, effects } of calls) {
      if (tool === "pay_approved" && effects.length > 0 && !approved.has(callId)) yield `${op} ran unapproved`;
    }
  },

  *"every effect and call has exactly one audit record"({ calls, records, resets, undos, workflowId }) {
    const ofKind = (wanted: string) =>
      records.filter(({ kind, conversation }) => kind === wanted && conversation === workflowId);
    // The trail also keeps what a reset took back.
    const isOne = ({ length }: unknown[]) => (resets.length > 0 ? length >= 1 : length === 1);
    for (const { op, tool, callId, turn, ends, effects } of calls) {
      const ofCall = ofKind("call").filter((record) => record.callId === callId);
      const own = ofCall.filter((record) => record.tool === tool && record.status === ends[0]?.status);
      if (!isOne(ofCall) || !isOne(own))
        yield `${tool} ${op} of ${turn} is ${ends[0]?.status}, and on record as [${ofCall.map(({ status }) => status)}]`;
      for (const { key, attempt } of isOnce(tool) && tool !== "pay_outside" ? effects : []) {
        const underKey = ofKind("intent").filter((each) => each.idempotencyKey === key);
        // An MCP server does not know the attempt, and any but the last must have ended before its effect.
        const wanted = attempt ?? Math.max(...underKey.map((each) => each.attempt!));
        const intents = underKey.filter((each) => each.attempt === wanted);
        // The check before a foreign activity runs again if its worker dies, and each run of it writes an intent.
        const isOnRecord = tool === "pay_foreign" ? intents.length >= 1 : isOne(intents);
        if (!isOnRecord) yield `attempt ${wanted} at ${op} took effect, and has ${intents.length} intents`;
        if (tool === "pay_approved" && intents[0]?.approver !== "approver") yield `${op}'s intent has no approver`;
        // Once an edit has removed a background call's start, only its first record has the hash.
        const first = ofKind("background").filter((record) => record.callId === callId);
        const hashed = own.some(({ argumentsHash }) => argumentsHash) ? own : first;
        if (!hashed.some(({ argumentsHash }) => argumentsHash === intents[0]?.argumentsHash))
          yield `${op} is on record with two sets of arguments`;
      }
    }
    const { length } = ofKind("call").filter(({ tool }) => !isUndo(tool!));
    if (resets.length === 0 && length > calls.length) yield `${calls.length} calls have ${length} records`;
    for (const { op, key, attempt } of undos) {
      const intents = ofKind("intent").filter((each) => each.idempotencyKey === key && each.attempt === attempt);
      if (!isOne(intents)) yield `${op} took effect, and has ${intents.length} intents`;
    }
  },

  *"every decision has exactly one audit record"({ decisions, records, resets, settlements, transcript, workflowId }) {
    // A sub-agent's decisions are made at the top.
    if (workflowId.includes("/sub-")) return;
    const settled = (requestId: string, by = OPERATOR) => `${requestId} settled by ${by}`;
    const expected = new Set([
      ...ofType(transcript, "request_answered").map(({ requestId, verdict, by }) => `${requestId} ${verdict} by ${by}`),
      // A settlement may come after the conversation has closed.
      ...settlements.filter(({ isAcknowledged }) => isAcknowledged).map(({ requestId }) => settled(requestId)),
      ...decisions.filter(({ by }) => by === "supervisor").map(({ requestId, by }) => settled(requestId, by)),
    ]);
    const possible = new Set([...expected, ...settlements.map(({ requestId }) => settled(requestId))]);
    const found = records
      .filter(({ kind }) => kind === "decision")
      .map(({ requestId, status, approver }) => `${requestId} ${status} by ${approver}`);
    for (const decision of new Set([...expected, ...found])) {
      const times = found.filter((each) => each === decision).length;
      if (times === 0) yield `${decision} has no record`;
      // The trail also keeps what a reset took back.
      if (resets.length > 0) continue;
      if (!possible.has(decision)) yield `${decision} is on record, and was never made`;
      if (times > 1) yield `${decision} has ${times} records`;
    }
  },

  *"no follower has a gap or a double"({ followers, transcript }) {
    if (ofType(transcript, "gap").length > 0) yield "the transcript has a gap";
    for (const [index, events] of followers.entries()) {
      const durable = events.filter(({ cursor }) => cursor);
      // The gateway gives an event only the fields that it lists.
      const shapeOf = (event?: ConversationEvent) => (index === 2 ? [event?.cursor, event?.type] : event);
      const at = [...transcript, undefined].findIndex(
        (event, place) => !isDeepStrictEqual(shapeOf(event), shapeOf(durable[place])),
      );
      if (at >= 0) yield `follower ${index} saw ${JSON.stringify(durable[at])} for ${JSON.stringify(transcript[at])}`;
      let shown = "";
      for (const event of events) {
        if (event.type === "text_delta") shown += event.text;
        if (event.type === "model_replied" && shown !== event.text) {
          yield `follower ${index} showed ${JSON.stringify(shown)} for ${JSON.stringify(event.text)} in ${event.turn}`;
        }
        if (event.type === "model_replied" || event.type === "text_reset") shown = "";
      }
    }
  },

  *"every conversation closes"({ histories }) {
    const last = histories.at(-1)?.events?.at(-1);
    const isCancelledChild =
      histories[0]?.events?.[0]?.workflowExecutionStartedEventAttributes?.parentWorkflowExecution &&
      last?.workflowExecutionCanceledEventAttributes;
    if (!last?.workflowExecutionCompletedEventAttributes && !isCancelledChild) yield "it did not complete";
  },
};

export function* breachesIn(evidence: Evidence): Iterable<string> {
  for (const [promise, check] of Object.entries(CHECKS)) {
    for (const breach of check(evidence)) yield `${promise}: ${evidence.workflowId}: ${breach}`;
  }
}
