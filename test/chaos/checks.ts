import { isDeepStrictEqual } from "node:util";
import { TurnError } from "outlast";
import type { AuditRecord } from "outlast/client";
import { type EventOf, ofType } from "../support/events.ts";
import { type History, taskFailures } from "../support/history.ts";
import { isOnce, type Ledger, type Report } from "./ledger.ts";
import { OPERATOR, opOf, type Settlement } from "./operator.ts";
import { answerTo } from "./scenarios.ts";
import type { Witness } from "./user.ts";

export interface Evidence extends Witness {
  histories: History[];
  calls: { op: string; tool: string; callId: string; ends: EventOf<"call_finished">[]; effects: Report[] }[];
  /** Effects of this conversation's messages that belong to none of its calls. */
  strays: string[];
  /** Its own, and those of its sub-agents. */
  records: AuditRecord[];
  settlements: Settlement[];
}

export const wholeResultOf = (op: string) => op.padEnd(100_000, "x");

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

  *"no once effect repeats"({ calls }) {
    for (const { op, tool, effects } of calls) {
      if (isOnce(tool) && effects.length > 1) yield `${tool} ${op} took effect ${effects.length} times`;
      // All its calls have one name.
      if (tool === "look_cached") continue;
      if (new Set(effects.map(({ key }) => key)).size > 1) yield `${tool} ${op} ran under two idempotency keys`;
    }
  },

  *"every call is reported truthfully"({ calls, strays, transcript }) {
    for (const op of strays) yield `${op} took effect, and is not in the transcript`;
    const resolved = ofType(transcript, "call_resolved").map(({ callId }) => callId);
    for (const { op, tool, callId, ends, effects } of calls) {
      const hasFailedLate = ends[0]?.status === "unknown" && ends[1]?.status === "error";
      if (ends.length !== (hasFailedLate ? 2 : 1)) yield `${tool} ${op} has ${ends.length} outcomes`;
      // A sub-agent's own calls are checked in its own transcript.
      if (tool === "delegate") continue;
      const { status, error } = ends.at(-1) ?? {};
      const isDone = status === "ok" || resolved.includes(callId);
      if (isDone && effects.length === 0) yield `${tool} ${op} is reported as done, and never ran`;
      const isNotRun = isOnce(tool)
        ? status !== "ok" && status !== "unknown"
        : tool.startsWith("put") && /Not run|changed nothing/.test(error?.message ?? "");
      if (isNotRun && effects.length > 0) yield `${tool} ${op} ran, and is reported as ${status}: ${error?.message}`;
    }
  },

  *"every unknown outcome comes to an end"({ calls, records, workflowId }) {
    for (const { op, tool, callId, ends, effects } of calls) {
      if (ends[0]?.status !== "unknown" || !isOnce(tool)) continue;
      // The audit trail hears of this even after the conversation has closed.
      const last = records
        .filter((record) => record.conversation === workflowId && record.callId === callId)
        .findLast(({ kind, status }) => kind === "late" || status === "settled");
      if (!last) yield `${tool} ${op} is not listed, though nobody settled it and its tool never said how it ended`;
      else if ((last.happened ?? last.status === "ok") !== effects.length > 0)
        yield `${tool} ${op} took effect ${effects.length} times, and is on record as ${JSON.stringify(last)}`;
    }
  },

  *"every result is its own call's"({ calls, results }) {
    for (const { op, tool, callId, ends } of calls) {
      const { status, result } = ends[0] ?? {};
      // An operator and `reconcile` give no result, and these two tools give one of another kind.
      if (status !== "ok" || result == null || tool === "delegate" || tool === "pay_command") continue;
      if (tool !== "look_large" && result !== op) yield `${tool} ${op} gave ${JSON.stringify(result)}`;
      // Only the cut result is left of one that came while storage was down.
      if (tool === "look_large" && results[callId] !== wholeResultOf(op) && results[callId] !== result) {
        yield `the whole of ${op} is ${String(results[callId]).slice(0, 200)}`;
      }
    }
  },

  *"a request has one decision, and only an approved call runs"({ calls, decisions, transcript }) {
    const answers = ofType(transcript, "request_answered");
    const approved = new Set<string>();
    for (const { request } of ofType(transcript, "request_opened")) {
      const own = answers.filter(({ requestId }) => requestId === request.id);
      // A held call stays unknown when its turn is cancelled, and is settled later under the same id.
      const isSettledLater = own[0]?.verdict !== "settled" && own[1]?.verdict === "settled";
      if (own.length !== (isSettledLater ? 2 : 1)) yield `${request.id} has ${own.length} decisions`;
      if (own[0]?.verdict === "approved") approved.add(request.callId);
      for (const { by } of decisions.filter(({ requestId }) => requestId === request.id)) {
        if (by !== own[isSettledLater ? 1 : 0]?.by && by !== own[0]?.by)
          yield `the ${by} was told that it decided ${request.id}, but ${own[0]?.by} did`;
      }
    }
    for (const { op, tool, callId, effects } of calls) {
      if (tool === "pay_approved" && effects.length > 0 && !approved.has(callId)) yield `${op} ran unapproved`;
    }
  },

  *"every effect and call has exactly one audit record"({ calls, records, workflowId }) {
    const ofKind = (wanted: string) =>
      records.filter(({ kind, conversation }) => kind === wanted && conversation === workflowId);
    for (const { op, tool, callId, ends, effects } of calls) {
      const own = ofKind("call").filter((record) => record.callId === callId);
      if (own.length !== 1) yield `${tool} ${op} has ${own.length} records`;
      else if (own[0]!.status !== ends[0]?.status)
        yield `${op} is ${ends[0]?.status}, and on record as ${own[0]!.status}`;
      for (const { key, attempt } of isOnce(tool) && tool !== "pay_outside" ? effects : []) {
        const underKey = ofKind("intent").filter((each) => each.idempotencyKey === key);
        // An MCP server does not know the attempt, and any but the last must have ended before its effect.
        const wanted = attempt ?? Math.max(...underKey.map((each) => each.attempt!));
        const intents = underKey.filter((each) => each.attempt === wanted);
        if (intents.length !== 1) yield `attempt ${wanted} at ${op} took effect, and has ${intents.length} intents`;
        if (tool === "pay_approved" && intents[0]?.approver !== "approver") yield `${op}'s intent has no approver`;
        // A background call's last record has no hash once its reply is compacted, which these never are.
        if (intents[0]?.argumentsHash !== own[0]?.argumentsHash) yield `${op} is on record with two sets of arguments`;
      }
    }
    if (ofKind("call").length > calls.length) yield `${calls.length} calls have ${ofKind("call").length} records`;
  },

  *"every decision has exactly one audit record"({ decisions, records, settlements, transcript, workflowId }) {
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
      if (!possible.has(decision)) yield `${decision} is on record, and was never made`;
      else if (times !== 1) yield `${decision} has ${times} records`;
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

export function evidenceOf(
  witness: Witness,
  histories: History[],
  { ledger, records, settlements }: Pick<Evidence, "records" | "settlements"> & { ledger: Ledger },
): Evidence {
  const ends = ofType(witness.transcript, "call_finished");
  const calls = ofType(witness.transcript, "call_started").map(({ tool, callId, input }) => {
    const op = opOf({ input });
    return {
      op,
      tool,
      callId,
      ends: ends.filter((end) => end.callId === callId),
      effects: ledger.effects.get(op) ?? [],
    };
  });
  const [sent, made] = [new Set(witness.messages.map(({ id }) => id)), new Set(calls.map(({ op }) => op))];
  const strays = [...ledger.effects.keys()].filter((op) => sent.has(op.split(".")[0]!) && !made.has(op));
  return {
    ...witness,
    histories,
    calls,
    strays,
    records: records.filter(({ conversation, root }) => [conversation, root].includes(witness.workflowId)),
    settlements: settlements.filter(({ workflowId }) => workflowId === witness.workflowId),
  };
}
