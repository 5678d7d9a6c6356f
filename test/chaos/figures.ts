import { ofType } from "../support/events.ts";
import type { History } from "../support/history.ts";
import type { Arena } from "./arena.ts";
import { wholeResultOf } from "./checks.ts";
import type { Evidence } from "./evidence.ts";
import type { FaultName } from "./faults.ts";
import { isOnce } from "./ledger.ts";
import { SCENARIOS } from "./scenarios.ts";

const FEATURES = [
  ...["cancel", "repeated send", "model throttle", "model cut", "model reset"].map((name) => `mishap: ${name}`),
  ...["approval approved", "approval denied", "unknown settled", "result resolved"].map((name) => `requests: ${name}`),
  ...["resend, next turn", "resend, interrupt", "reset before a call", "reset into a call"].map(
    (name) => `mishap: ${name}`,
  ),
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
  "audit records",
  "histories replayed",
];

export function countFigures({ count }: Arena, evidence: Evidence): void {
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
  count("calls answered inline", histories.flatMap(({ events }) => events ?? []).filter(isInlineAnswer).length);
  for (const { op, tool, callId, ends, effects, others } of calls) {
    if (ends[0]?.status === "ok") count(`calls that succeeded: ${tool}`);
    if (ends[0]?.cached) count("calls answered from the cache");
    if (callId in results && results[callId] === wholeResultOf(op)) count("large results read back from S3");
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
function isInlineAnswer({ markerRecordedEventAttributes: marker }: NonNullable<History["events"]>[number]): boolean {
  const textOf = (key: string) => Buffer.from(marker?.details?.[key]?.payloads?.[0]?.data ?? []).toString();
  return textOf("data").includes('"look_inline"') && textOf("result").includes('"status":"ok"');
}

/** What a run with every store should have shown, and did not. A clean run proves nothing about those. */
export function missingFrom(figures: Record<string, number>, faults: readonly FaultName[]): string[] {
  const tools = Object.values(SCENARIOS).flatMap(({ steps }) => steps.flat().map(([tool]) => tool));
  const expected = [
    ...FEATURES,
    ...[...tools, "delegate"].map((tool) => `calls that succeeded: ${tool}`),
    ...faults.map((name) => `fault: ${name}`),
  ];
  return [...new Set(expected)].filter((what) => !figures[what]);
}

/** For the table in docs/how-it-works/chaos.md. */
export function rowOf(
  figures: Record<string, number>,
  run: { seed: number; outcome: string; seconds: number },
): string {
  const sum = (start: string) =>
    Object.entries(figures).reduce((total, [what, times]) => total + (what.startsWith(start) ? times : 0), 0);
  const counts = [
    ...[sum("fault: "), figures.conversations, figures.messages, figures.calls, figures["once calls"]],
    ...[sum("once calls: unknown"), figures.rollovers, figures["histories replayed"]],
  ];
  const cells = counts.map((count = 0) => count.toLocaleString("en"));
  return `| ${[run.seed, run.outcome, ...cells, `${run.seconds} s`].join(" | ")} |`;
}
