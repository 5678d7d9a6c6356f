import { isSpanContextValid, trace } from "@opentelemetry/api";
import { hashOf } from "../base/hash.ts";
import type { CallError, CallStatus } from "../journal/outcome.ts";
import type { Decision, Request } from "../journal/request.ts";
import type { TurnFailure } from "../journal/turn-error.ts";
import type { Usage } from "../journal/usage.ts";

/** What a turn's activities are told. A turn has one only if the worker that began it had telemetry on. */
export interface TurnTag {
  /** The W3C `traceparent` of the span above the turn's. */
  trace?: string;
  variant?: string;
}

export interface Tagged {
  telemetry?: TurnTag;
}

/** Something that only the workflow sees whole. It lasted from `from` to `at`, and `seq` is its entry's. */
export type WorkflowEvent = WorkflowEventBody &
  TurnTag & { seq: number; turn: string; from: number; at: number; agent: string };

export type WorkflowEventBody =
  | { type: "turn"; steps: number; usage: Usage; error?: TurnFailure; model?: string }
  | {
      type: "call";
      callId: string;
      /** Unset if the name is no tool's. */
      tool?: string;
      status: CallStatus;
      error?: CallError;
      mended: boolean;
      cached: boolean;
      /** No activity ran the tool, so none has made its span. */
      needsSpan: boolean;
    }
  | ({ type: "request" } & Pick<Request, "kind" | "tool">)
  | ({ type: "decision" } & Pick<Request, "kind" | "tool" | "callId"> & Pick<Decision, "verdict" | "requestId">)
  | { type: "compaction"; method: string };

export interface TelemetrySink {
  report(event: WorkflowEvent): void;
}

export interface SpanIds {
  traceId: string;
  spanId: string;
  traceFlags: number;
}

const TRACEPARENT = /^00-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})$/;

export function parseTraceparent(text: unknown): SpanIds | undefined {
  const [, traceId, spanId, flags] = (typeof text === "string" && TRACEPARENT.exec(text)) || [];
  return traceId && spanId && flags ? { traceId, spanId, traceFlags: Number.parseInt(flags, 16) } : undefined;
}

export function traceparentOf({ traceId, spanId, traceFlags }: SpanIds): string {
  return `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`;
}

/**
 * The ids of a turn's span, or of one of its calls'. They follow from recorded data, so any worker can put a span
 * below one that is only written days later, by another.
 */
export function derivedSpan(
  trace: string | undefined,
  place: { workflowId: string; turn: string; callId?: string },
): SpanIds | undefined {
  const above = parseTraceparent(trace);
  const { workflowId, turn, callId = "" } = place;
  return above && { ...above, spanId: hashOf(above.traceId, workflowId, turn, callId).slice(0, 16) };
}

/** The W3C `traceparent` of the running OpenTelemetry span. Without an SDK there is none. */
export function activeTraceparent(): string | undefined {
  const ids = trace.getActiveSpan()?.spanContext();
  return ids && isSpanContextValid(ids) ? traceparentOf(ids).toLowerCase() : undefined;
}
