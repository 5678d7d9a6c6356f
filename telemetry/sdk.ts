import { createServer } from "node:http";
import { DiagLogLevel, diag } from "@opentelemetry/api";
import { Runtime } from "@temporalio/worker";
import { z } from "zod";
import { ConfigError } from "../core/base/errors.ts";
import { listen } from "../core/base/listen.ts";
import { loadPeer } from "../core/base/peer.ts";
import { causeOf } from "../core/base/text.ts";
import { checkOptions, optionsObject } from "../core/checks/options.ts";
import { instruments } from "./instruments.ts";
import { installLogger } from "./logger.ts";
import { type SdkSettings, sdkSettings, type TelemetryOptions } from "./settings.ts";
import { isTracing } from "./spans.ts";

export interface Telemetry {
  /** Where Prometheus scrapes, if it does. */
  readonly metricsUrl: string | undefined;
  /** Exports what is left and stops. Call it after the workers have shut down. It never rejects. */
  shutdown(): Promise<void>;
}

interface PrometheusEndpoint {
  url: string;
  env: Record<string, string>;
}

/** The last minor version that runs on Node 20. */
const SDK = "@opentelemetry/sdk-node@0.223";
const OFF: Telemetry = { metricsUrl: undefined, shutdown: async () => {} };
const options = optionsObject({ metricsAddress: z.union([z.string(), z.number(), z.literal(false)]).optional() });

/**
 * Registers OpenTelemetry's Node SDK, set up from the `OTEL_*` variables. It loads nothing unless they or
 * `metricsAddress` ask for an exporter, and it leaves alone an SDK that is already registered.
 */
export async function startTelemetry(given: TelemetryOptions = {}): Promise<Telemetry> {
  checkOptions(options, given, "startTelemetry");
  const settings = sdkSettings(given, process.env);
  if (!settings) return OFF;
  if (isTracing() || instruments()) {
    if (!settings.prometheus || (given.metricsAddress ?? process.env.OUTLAST_METRICS_ADDRESS) === undefined) return OFF;
    const fix = "Give that SDK a PrometheusExporter, or remove it.";
    throw new ConfigError(`An OpenTelemetry SDK is already registered, so no metrics address can be added. ${fix}`);
  }
  const { NodeSDK } = await loadPeer(import("@opentelemetry/sdk-node"), SDK, "Telemetry");
  const endpoint = settings.prometheus && (await tryAddress(settings.prometheus));
  installLogger();
  // Temporal's Runtime buffers log lines, and would lose those of the last export, just before the process ends.
  // `userLogger` is internal to the SDK. If it goes, this no longer compiles.
  const { logger: buffered, userLogger: logger = buffered } = Runtime.instance().options;
  const warn = (...parts: unknown[]): void => logger.warn(`OpenTelemetry: ${parts.map(problemIn).join(" ")}`);
  const sdk = withEnvironment({ ...settings.env, ...endpoint?.env }, () => {
    const made = new NodeSDK();
    made.start();
    return made;
  });
  // The first copy of the API to register anything shuts out a copy of another version, so the SDK's goes first.
  if (!process.env.OTEL_LOG_LEVEL) logSdkProblems(warn);
  if (!isTracing() && !instruments()) {
    await sdk.shutdown();
    const fix = "Run `npm ls @opentelemetry/api`, and then `npm dedupe` to leave one version.";
    throw new ConfigError(`The OpenTelemetry SDK started, but Outlast cannot reach it. ${fix}`);
  }
  return {
    metricsUrl: endpoint?.url,
    shutdown: () => sdk.shutdown().catch((error: unknown) => warn("The last export failed:", error)),
  };
}

/** The SDK picks its exporters by the environment alone, and programs that tools start must not inherit ours. */
function withEnvironment<T>(env: Record<string, string>, read: () => T): T {
  const before = Object.keys(env).map((name) => [name, process.env[name]] as const);
  Object.assign(process.env, env);
  try {
    return read();
  } finally {
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  }
}

/** The exporter only logs a failure to listen, and the worker would then run unwatched. So the address is tried first. */
async function tryAddress({ host, port }: NonNullable<SdkSettings["prometheus"]>): Promise<PrometheusEndpoint> {
  const probe = await listen(
    createServer(),
    `${host.includes(":") ? `[${host}]` : host}:${port}`,
    "The metrics address",
  );
  await probe.close();
  const env = { OTEL_EXPORTER_PROMETHEUS_HOST: host, OTEL_EXPORTER_PROMETHEUS_PORT: new URL(probe.url).port || "80" };
  return { url: `${probe.url}/metrics`, env };
}

/** By default the SDK says nothing when a collector is down. */
function logSdkProblems(warn: (...parts: unknown[]) => void): void {
  const quiet = (): void => {};
  diag.setLogger({ error: warn, warn, info: quiet, debug: quiet, verbose: quiet }, DiagLogLevel.WARN);
}

/** The SDK hands over a failed export's error as JSON, stack and all. */
function problemIn(part: unknown): string {
  try {
    return causeOf(typeof part === "string" ? JSON.parse(part) : part);
  } catch {
    return causeOf(part);
  }
}
