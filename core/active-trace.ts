import { isSpanContextValid, trace } from "@opentelemetry/api";
import { traceparentOf } from "./telemetry.ts";

/** The W3C `traceparent` of the running OpenTelemetry span. Without an SDK there is none. */
export function activeTraceparent(): string | undefined {
  const ids = trace.getActiveSpan()?.spanContext();
  return ids && isSpanContextValid(ids) ? traceparentOf(ids).toLowerCase() : undefined;
}
