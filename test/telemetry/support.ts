import { once } from "node:events";
import { connect, createServer } from "node:http2";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { api, metrics, NodeSDK, type NodeSDKConfiguration, tracing } from "@opentelemetry/sdk-node";
import { vi } from "vitest";
import type { Defer } from "../support/harness.ts";

export type Span = tracing.ReadableSpan;

export const tool = { description: "A tool.", input: { type: "object" }, effect: "read", run: () => "ok" } as const;

class Reader extends metrics.MetricReader {
  protected async onShutdown() {}
  protected async onForceFlush() {}
}

/** Registers an SDK as an application would, until the test ends. */
export function registerSdk(defer: Defer, own: Partial<NodeSDKConfiguration> = {}) {
  const [exporter, reader] = [new tracing.InMemorySpanExporter(), new Reader()];
  setEnv(defer, { OTEL_LOGS_EXPORTER: "none" });
  const sdk = new NodeSDK({
    ...own,
    autoDetectResources: false,
    spanProcessors: [new tracing.SimpleSpanProcessor(exporter), ...(own.spanProcessors ?? [])],
    metricReaders: [reader],
  });
  sdk.start();
  defer(async () => {
    for (const global of [api.trace, api.metrics, api.context, api.propagation]) global.disable();
    await sdk.shutdown();
  });

  const points = async () => {
    const { scopeMetrics } = (await reader.collect()).resourceMetrics;
    return scopeMetrics
      .flatMap((scope) => scope.metrics)
      .flatMap(({ descriptor: { name }, dataPoints }) =>
        dataPoints.map(({ attributes, value }: any) => ({ name, labels: attributes, value })),
      );
  };
  return {
    spans: () => exporter.getFinishedSpans(),
    named: (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name),
    points,
    /** A counter's values, or a histogram's counts, by the given labels. Zeros are left out. */
    async counts(metric: string, ...by: string[]) {
      const totals: Record<string, number> = {};
      for (const { name, labels, value } of await points()) {
        const [key, count] = [by.map((label) => labels[label]).join(" "), value.count ?? value];
        if (name === metric && count !== 0) totals[key] = (totals[key] ?? 0) + count;
      }
      return totals;
    },
  };
}

export function setEnv(defer: Defer, env: Record<string, string>) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  defer(() => vi.unstubAllEnvs());
}

export function inSpan<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  return api.trace.getTracer("application").startActiveSpan(name, async (span) => {
    try {
      return await work();
    } finally {
      span.end();
    }
  });
}

/** Each span's path from its root, sorted. One whose parent was never exported starts with "?". */
export function pathsOf(spans: Span[]): string[] {
  const pathOf = (span: Span | undefined): string => {
    if (!span?.parentSpanContext) return span?.name ?? "?";
    const { traceId, spanId } = span.parentSpanContext;
    const parent = spans.find((each) => each.spanContext().spanId === spanId && each.spanContext().traceId === traceId);
    return `${pathOf(parent)} > ${span.name}`;
  };
  return spans.map((span) => pathOf(span).replace(/chat us\S+/, "chat")).sort();
}

export function everythingIn(spans: Span[]): string {
  return JSON.stringify(spans.map(({ name, attributes, status, events }) => [name, attributes, status, events]));
}

/** A way to Temporal on which `before` sees each workflow task's completion, and may hold it up. */
export async function watchCompletions(address: string, defer: Defer, before: (body: Buffer) => unknown) {
  const upstream = connect(`http://${address}`).on("error", () => {});
  const methods: string[] = [];
  const server = createServer().on("stream", async (stream, headers) => {
    const method = String(headers[":path"]).split("/").at(-1)!;
    methods.push(method);
    stream.on("error", () => {});
    const body = await buffer(stream.iterator({ destroyOnReturn: false }) as never).catch(() => undefined);
    if (body && method === "RespondWorkflowTaskCompleted")
      await before(body[0] === 1 ? gunzipSync(body.subarray(5)) : body);
    if (stream.destroyed || upstream.destroyed) return;
    const request = upstream.request(headers).on("error", () => {});
    let trailers = {};
    stream.on("close", () => request.close(8));
    request.on("trailers", (sent) => (trailers = sent));
    request.on("response", (response) => {
      if (stream.destroyed) return;
      const isBare = "grpc-status" in response;
      stream.respond(response, { endStream: isBare, waitForTrailers: !isBare });
      if (!isBare) request.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    request.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => {
    server.close();
    upstream.destroy();
  });
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, methods };
}
