import { proxySinks, type Sinks, workflowInfo } from "@temporalio/workflow";
import type { Entry, EntryOf } from "../../core/journal/entries.ts";
import { derivedSpan, type TelemetrySink, traceparentOf, type WorkflowEventBody } from "../../core/wire/telemetry.ts";
import { type Conversation, type ConversationView, runningSince, type Turn } from "../state.ts";
import { openStep, stepCalls, stepEntries, toolOfCall } from "../step/open-step.ts";

const { outlastTelemetry: sink } = proxySinks<Sinks & { outlastTelemetry: Pick<TelemetrySink, keyof TelemetrySink> }>();

type Timed = WorkflowEventBody & { from?: number };

/** Tells the worker of each entry that a metric counts or a span shows. It adds nothing to the history. */
export function reportTelemetry(conversation: Conversation): void {
  const { state, journal } = conversation;
  // A turn's last entry is written once the state has let go of it.
  let turn = state.turn;
  journal.watch((entry) => {
    turn = state.turn ?? turn;
    if (workflowInfo().unsafe.isReplayingHistoryEvents) return;
    const own = turn?.id === entry.turn ? turn : undefined;
    const body = eventOf(conversation, entry, own);
    if (!body) return;
    const { seq, at } = entry;
    const about = { agent: state.agent, variant: journal.spec?.variant, trace: own?.telemetry?.trace };
    sink.report({ ...body, ...about, seq, turn: entry.turn, from: body.from ?? at, at });
  });
}

/** The `traceparent` that puts a sub-agent's turn below its call. */
export function traceOfCall(turn: Turn, callId: string): string | undefined {
  const ids = derivedSpan(turn.telemetry?.trace, { workflowId: workflowInfo().workflowId, turn: turn.id, callId });
  return ids && traceparentOf(ids);
}

function eventOf(conversation: ConversationView, entry: Entry, turn: Turn | undefined): Timed | undefined {
  switch (entry.type) {
    case "turn_end": {
      if (!turn || entry.withdrawn) return undefined;
      const { steps, usage, error } = entry;
      const model = conversation.journal.spec?.models[turn.model]?.label;
      return { type: "turn", from: runningSince(turn), steps, usage, error, model };
    }
    case "outcome":
    case "result":
    case "hook_call":
      return callEvent(conversation, entry);
    case "request":
      // A sub-agent's request opens in each conversation above it too, and counts only in its own.
      return entry.request.agent ? undefined : { type: "request", kind: entry.request.kind, tool: entry.request.tool };
    case "decision":
      return decisionEvent(conversation, entry);
    case "compaction":
      return { type: "compaction", method: entry.method };
    default:
      return undefined;
  }
}

function callEvent(conversation: ConversationView, entry: EntryOf<"outcome" | "result" | "hook_call">): Timed {
  const { callId, status, error } = entry;
  const reply = entry.type === "outcome" ? openStep(conversation)?.reply : undefined;
  const tool = toolOfCall(conversation, { id: callId, tool: entry.tool });
  const inScript = stepEntries(conversation, "script_call").find(({ call }) => call.id === callId);
  // Hooks may call tools that the spec hides, and a background call may outlive its tool.
  const isKnown = entry.type === "outcome" ? tool !== undefined : error?.kind !== "unknown_tool";
  const isUnreadable =
    inScript?.error || (reply && stepCalls(conversation).some(({ id, problem }) => id === callId && problem));
  const ranElsewhere = tool?.runs && (tool.runs.in !== "background" || status === "invalid" || status === "denied");
  return {
    type: "call",
    from: (inScript ?? reply)?.at,
    callId,
    tool: isKnown ? entry.tool : undefined,
    status,
    error,
    mended: entry.type === "outcome" && Boolean(entry.mends?.length),
    cached: entry.type !== "hook_call" && entry.cached === true,
    needsSpan: entry.type === "outcome" && Boolean(!tool || isUnreadable || ranElsewhere),
  };
}

function decisionEvent(conversation: ConversationView, { decision }: EntryOf<"decision">): Timed | undefined {
  const { requestId, verdict } = decision;
  const opened = stepEntries(conversation, "request").find(({ request }) => request.id === requestId);
  if (!opened || opened.request.agent) return undefined;
  const { kind, tool, callId } = opened.request;
  return { type: "decision", from: opened.at, kind, tool, callId, requestId, verdict };
}
