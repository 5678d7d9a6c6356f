import {
  type Context,
  context,
  ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  type SpanOptions,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { causeOf } from "../core/base/text.ts";
import { derivedSpan, type SpanIds } from "../core/wire/telemetry.ts";
import { capturesContent, type SpanScope, scopeAttributes } from "./conventions.ts";

const SCOPE = "outlast";
const MOST_WARNINGS = 20;
const warned = new Set<string>();

export function isTracing(): boolean {
  const provider = trace.getTracerProvider();
  return !(provider instanceof ProxyTracerProvider) || provider.getDelegateTracer(SCOPE) !== undefined;
}

/** The context for a child of the turn's span. A turn that began with tracing off has none, and its spans are traces of their own. */
export function belowTurn(above: string | undefined, { workflowId, turn = "" }: SpanScope): Context {
  return below(derivedSpan(above, { workflowId, turn }));
}

export function below(ids: SpanIds | undefined): Context {
  return ids ? trace.setSpanContext(ROOT_CONTEXT, { ...ids, isRemote: true }) : ROOT_CONTEXT;
}

export function startSpan(
  name: string,
  scope: SpanScope,
  parent: Context,
  options: SpanOptions = {},
): Span | undefined {
  if (!isTracing()) return undefined;
  const attributes = { ...scopeAttributes(scope), ...options.attributes };
  return safely(() => trace.getTracer(SCOPE).startSpan(name, { ...options, attributes }, parent));
}

/** Whatever `work` starts, in the user's code or an instrumented library, goes below `span`. */
export function within<T>(span: Span | undefined, work: () => T): T {
  return span ? context.with(trace.setSpan(ROOT_CONTEXT, span), work) : work();
}

/** Runs `work` below `span`, and ends it. */
export async function inSpan<T>(span: Span | undefined, work: () => Promise<T>): Promise<T> {
  try {
    return await within(span, work);
  } catch (error) {
    safely(() => markFailed(span, "failed", causeOf(error)));
    throw error;
  } finally {
    safely(() => span?.end());
  }
}

/** The API cannot start a span with a given id, but the SDK exports whichever id the span's context then holds. */
export function giveId(span: Span, { spanId }: SpanIds): void {
  if (!span.isRecording()) return;
  Reflect.set(span.spanContext(), "spanId", spanId);
  if (span.spanContext().spanId === spanId) return;
  warnOnce("This tracer keeps its own span ids, so a turn's steps are shown beside its span and not below it.");
}

/** An error's message can quote anything, so it counts as content. */
export function markFailed(span: Span | undefined, type: string, message: string): void {
  span?.setAttribute("error.type", type);
  span?.setStatus({ code: SpanStatusCode.ERROR, ...(capturesContent() && { message }) });
}

/** A span processor or a metric view that throws must not change how a call ends. */
export function safely<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    warnOnce(`Telemetry failed, and the work goes on without it: ${causeOf(error)}`);
    return undefined;
  }
}

function warnOnce(message: string): void {
  if (warned.size >= MOST_WARNINGS || warned.has(message)) return;
  warned.add(message);
  process.emitWarning(message);
}
