import { ofType } from "../support/events.ts";
import type { History } from "../support/history.ts";
import type { Arena } from "./arena.ts";
import type { Evidence } from "./evidence.ts";
import { roundOf } from "./faults.ts";
import { GLITCHES } from "./glitches.ts";
import { decode } from "./histories.ts";
import { isOnce, resultOf } from "./ledger.ts";
import { SCENARIOS } from "./scenarios.ts";
import { LINKS } from "./services.ts";
import { UPGRADE } from "./upgrade.ts";

const FEATURES = [
  ...["cancel", "repeated send", "model throttle", "model cut", "model reset"].map((name) => `mishap: ${name}`),
  ...["approval approved", "approval denied", "unknown settled", "result resolved", "question resolved"].map(
    (name) => `requests: ${name}`,
  ),
  ...[
    "resend, next turn",
    "resend, interrupt",
    "resend, edit",
    "resend, regenerate",
    "reset before a call",
    "reset into a call",
  ].map((name) => `mishap: ${name}`),
  "once calls: already done",
  "once calls: already done, by another conversation",
  "repeats that needed an approval",
  "idempotent calls that were repeated",
  "sub-agents",
  "rollovers",
  "calls that went on in the background",
  "calls answered from the cache",
  "calls answered inline",
  "once calls: unknown, ran",
  "late successes",
  "model requests during an outage",
  "claims",
  "settled from the list: ran",
  "pieces of live text",
  "frames of live text on Valkey",
  "attachments that reached the model",
  "large results read back from S3",
  "journals archived in S3",
  "histories with a large payload in S3",
  "calls by hooks",
  "calls by scripts",
  "undos that ran",
  "turns that a wake-up started",
  "handoffs",
  "scheduled runs",
  "answers through the gateway",
  "events streamed by the gateway",
  "conversations that began on the last release",
  "workflows that were encrypted",
  "workflows that were in clear text",
  "audit records",
  "histories replayed",
];

export async function countFigures(arena: Arena, evidence: Evidence): Promise<void> {
  const { count } = arena;
  const { messages, calls, histories, transcript, followers, results } = evidence;
  count(messages.length > 0 ? "conversations" : "sub-agents");
  count("messages", messages.length);
  count("rollovers", histories.length - 1);
  count("events", transcript.length);
  count("warnings", ofType(transcript, "warning").length);
  count("late successes", ofType(transcript, "call_resolved").length);
  count("pieces of live text", ofType(followers.flat(), "text_delta").length);
  count("calls", calls.length);
  count("calls that went on in the background", ofType(transcript, "call_backgrounded").length);
  count("calls by hooks", ofType(transcript, "hook_called").length);
  count("calls by scripts", calls.filter(({ parentCallId }) => parentCallId).length);
  count("undos that ran", evidence.undos.length);
  count("turns that a wake-up started", messages.filter(({ id }) => id.startsWith("wake_")).length);
  count("handoffs", ofType(transcript, "handed_off").length);
  count("scheduled runs", Math.min(evidence.deliveries.length, 1));
  count("events streamed by the gateway", followers[2]?.length ?? 0);
  await countInlineAnswers(arena, histories);
  for (const { op, tool, callId, ends, effects, others } of calls) {
    if (ends[0]?.status === "ok") count(`calls that succeeded: ${tool}`);
    if (ends[0]?.cached) count("calls answered from the cache");
    if (callId in results && results[callId] === resultOf({ tool, op })) count("large results read back from S3");
    if (tool === "put" && effects.length > 0 && others.length > 0) count("idempotent calls that were repeated");
    if (!isOnce(tool)) continue;
    count("once calls");
    const isShared = tool === "pay_keyed" && others.some(({ workflowId }) => workflowId !== evidence.workflowId);
    if (ends[0]?.error?.kind === "already_done")
      count(`once calls: already done${isShared ? ", by another conversation" : ""}`);
    else count(`once calls: ${ends[0]?.status}, ${effects.length > 0 ? "ran" : "did not run"}`);
  }
  const answers = messages.length > 0 ? ofType(transcript, "request_answered") : [];
  for (const { request } of answers.length > 0 ? ofType(transcript, "request_opened") : []) {
    count(`requests: ${request.kind} ${answers.find(({ requestId }) => requestId === request.id)?.verdict}`);
  }
}

/** Only a local activity leaves a marker, and the call that it hands on to the queue has no outcome there. */
async function countInlineAnswers(arena: Arena, histories: History[]): Promise<void> {
  for (const { markerRecordedEventAttributes: marker } of histories.flatMap(({ events }) => events ?? [])) {
    const textOf = (key: string) => decode(arena, marker?.details?.[key]);
    if (
      marker &&
      (await textOf("data")).includes('"look_inline"') &&
      (await textOf("result")).includes('"status":"ok"')
    )
      arena.count("calls answered inline");
  }
}

/** What full runs should have shown between them, and did not. Clean runs prove nothing about those. */
export function missingFrom(figures: Record<string, number>, database: { hasPostgres: boolean }): string[] {
  const tools = Object.values(SCENARIOS).flatMap(({ steps }) => steps.flat().map(([tool]) => tool));
  const expected = [
    ...FEATURES,
    ...[...tools, "delegate", "run_code", "remind"].map((tool) => `calls that succeeded: ${tool}`),
    ...[...roundOf(database), ...GLITCHES, UPGRADE].map((name) => `fault: ${name}`),
    ...LINKS.map((link) => `short faults on the network from ${link}`),
  ];
  return [...new Set(expected)].filter((what) => !figures[what]);
}
