import { isDeepStrictEqual } from "node:util";
import { TurnError } from "outlast";
import { ofType } from "../support/events.ts";
import { taskFailures } from "../support/history.ts";
import type { Evidence } from "./evidence.ts";
import { isOnce, type Ledger } from "./ledger.ts";
import { OPERATOR } from "./operator.ts";
import { answerTo } from "./script.ts";

export const wholeResultOf = (op: string) => op.padEnd(100_000, "x");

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
    for (const { id, cancelled, outcome } of messages) {
      const own = transcript.filter(({ turn }) => turn === id);
      const [starts, ends] = [ofType(own, "turn_started").length, ofType(own, "turn_ended").length];
      if (starts !== 1 || ends !== 1) yield `${id} started ${starts} times and ended ${ends} times`;
      const isCancel = cancelled && outcome instanceof TurnError && outcome.reason === "cancelled";
      const said = outcome instanceof Error ? String(outcome) : outcome.text;
      if (!isCancel && said !== answerTo(id)) yield `${id} gave: ${said}`;
    }
  },

  *"every call is reported truthfully"({ calls, strays }) {
    for (const op of strays) yield `${op} took effect, and is not in the transcript`;
    for (const { op, tool, ends, isResolved, wasReset, effects, others } of calls) {
      // After a reset, the late outcome may be that of the call which the reset took back.
      const hasFailedLate = (ends[0]?.status === "unknown" || wasReset) && ends[1]?.status === "error";
      if (ends.length !== (hasFailedLate ? 2 : 1)) yield `${tool} ${op} has ${ends.length} outcomes`;
      // A sub-agent's own calls are checked in its own transcript.
      if (tool === "delegate") continue;
      const { status, error } = ends.at(-1) ?? {};
      if (status === "ok" && effects.length === 0) yield `${tool} ${op} is reported as done, and never ran`;
      if ((isResolved || error?.kind === "already_done") && effects.length + others.length === 0)
        yield `${tool} ${op} is reported as done, and no call did it`;
      // The effect may then be from before the reset.
      if (wasReset && status === "denied") continue;
      const isNotRun = isOnce(tool)
        ? status !== "ok" && status !== "unknown"
        : tool.startsWith("put") && /Not run|changed nothing/.test(error?.message ?? "");
      if (isNotRun && effects.length > 0) yield `${tool} ${op} ran, and is reported as ${status}: ${error?.message}`;
    }
  },

  *"every unknown outcome comes to an end"({ calls, records, workflowId }) {
    for (const { op, tool, callId, ends, effects, others } of calls) {
      if (ends[0]?.status !== "unknown" || !isOnce(tool)) continue;
      // The audit trail hears of this even after the conversation has closed.
      const last = records
        .filter((record) => record.conversation === workflowId && record.callId === callId)
        .findLast(({ kind, status }) => kind === "late" || status === "settled");
      const hasHappened = last?.happened ?? last?.status === "ok";
      if (!last) yield `${tool} ${op} is not listed, though nobody settled it and its tool never said how it ended`;
      else if (hasHappened ? effects.length + others.length === 0 : effects.length > 0)
        yield `${tool} ${op} took effect ${effects.length} times, and is on record as ${JSON.stringify(last)}`;
    }
  },

  *"every result is its own call's"({ calls, results }) {
    for (const { op, tool, callId, ends } of calls) {
      const { result } = ends[0] ?? {};
      // An operator and `reconcile` give no result, and these two tools give one of another kind.
      if (result == null || tool === "delegate" || tool === "pay_command") continue;
      if (tool !== "look_large" && result !== op) yield `${tool} ${op} gave ${JSON.stringify(result)}`;
      // Only the cut result is left of one that came while storage was down.
      if (tool === "look_large" && results[callId] !== wholeResultOf(op) && results[callId] !== result) {
        yield `the whole of ${op} is ${String(results[callId]).slice(0, 200)}`;
      }
    }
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

  *"every effect and call has exactly one audit record"({ calls, records, resets, workflowId }) {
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
        if (!isOne(intents)) yield `attempt ${wanted} at ${op} took effect, and has ${intents.length} intents`;
        if (tool === "pay_approved" && intents[0]?.approver !== "approver") yield `${op}'s intent has no approver`;
        // A background call's last record has no hash once its reply is compacted, which these never are.
        if (!own.some(({ argumentsHash }) => argumentsHash === intents[0]?.argumentsHash))
          yield `${op} is on record with two sets of arguments`;
      }
    }
    if (resets.length === 0 && ofKind("call").length > calls.length)
      yield `${calls.length} calls have ${ofKind("call").length} records`;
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
      const at = [...transcript, undefined].findIndex((event, place) => !isDeepStrictEqual(event, durable[place]));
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

  *"no workflow task is left failing"({ histories }) {
    yield* taskFailures(histories);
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
