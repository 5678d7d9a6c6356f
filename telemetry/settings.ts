import { ConfigError } from "../core/base/errors.ts";
import { addressIn } from "../core/base/listen.ts";

export interface TelemetryOptions {
  /**
   * `OUTLAST_METRICS_ADDRESS`: a port on loopback, or `host:port`, for Prometheus to scrape. With `false` there is
   * none, whatever the environment says.
   */
  metricsAddress?: string | number | false | undefined;
}

export interface SdkSettings {
  prometheus: Address | undefined;
  /** What the SDK is to read in place of its own defaults, which export everything to localhost. */
  env: Record<string, string>;
}

type Address = ReturnType<typeof addressIn>;
type Env = Record<string, string | undefined>;

const PROTOCOLS = ["http/protobuf", "http/json", "grpc"];
const EXPORTERS = { TRACES: ["otlp", "zipkin", "console"], METRICS: ["otlp", "prometheus", "console"] };

/** Undefined if nothing is to be exported. */
export function sdkSettings(options: TelemetryOptions, env: Env): SdkSettings | undefined {
  if (env.OTEL_SDK_DISABLED?.toLowerCase() === "true") return undefined;
  const [traces, asked] = [exportersOf("TRACES", env), exportersOf("METRICS", env)];
  const prometheus = prometheusAddress(options, env, asked);
  const metrics = [...asked.filter((name) => name !== "prometheus"), ...(prometheus ? ["prometheus"] : [])];
  if (traces.length + metrics.length === 0) return undefined;

  checkProtocols(env);
  if (traces.includes("otlp")) checkEndpoint("TRACES", env);
  if (metrics.includes("otlp")) checkEndpoint("METRICS", env);
  const isNamed = env.OTEL_SERVICE_NAME || /(^|,)\s*service\.name=/.test(env.OTEL_RESOURCE_ATTRIBUTES ?? "");
  return {
    prometheus,
    env: {
      OTEL_TRACES_EXPORTER: traces.join() || "none",
      OTEL_METRICS_EXPORTER: metrics.join() || "none",
      OTEL_LOGS_EXPORTER: env.OTEL_LOGS_EXPORTER || "none",
      // Without an instance id, the counters that several workers push would overwrite one another.
      OTEL_NODE_RESOURCE_DETECTORS: env.OTEL_NODE_RESOURCE_DETECTORS || "serviceinstance,host,env",
      ...(!isNamed && { OTEL_SERVICE_NAME: "outlast" }),
    },
  };
}

function exportersOf(signal: keyof typeof EXPORTERS, env: Env): string[] {
  const hasEndpoint = env.OTEL_EXPORTER_OTLP_ENDPOINT || env[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`];
  const variable = `OTEL_${signal}_EXPORTER`;
  const names = (env[variable] || (hasEndpoint ? "otlp" : "none")).split(",").map((name) => name.trim());
  const known = [...EXPORTERS[signal], "none"];
  const wrong = names.find((name) => !known.includes(name));
  if (wrong !== undefined) throw new ConfigError(`${variable} has ${JSON.stringify(wrong)}. Use ${known.join(", ")}.`);
  return names.includes("none") ? [] : names;
}

/** The SDK would fall back to its default without a word. */
function checkProtocols(env: Env): void {
  for (const name of ["", "TRACES_", "METRICS_"].map((signal) => `OTEL_EXPORTER_OTLP_${signal}PROTOCOL`)) {
    const value = env[name]?.trim();
    if (!value || PROTOCOLS.includes(value)) continue;
    throw new ConfigError(`${name} is ${JSON.stringify(value)}. Use ${PROTOCOLS.join(", ")}.`);
  }
}

/** For an address that is no URL, the SDK would export to localhost. Only gRPC takes one with no scheme. */
function checkEndpoint(signal: keyof typeof EXPORTERS, env: Env): void {
  const nameOf = (setting: string): string =>
    env[`OTEL_EXPORTER_OTLP_${signal}_${setting}`]
      ? `OTEL_EXPORTER_OTLP_${signal}_${setting}`
      : `OTEL_EXPORTER_OTLP_${setting}`;
  const url = env[nameOf("ENDPOINT")]?.trim();
  if (!url || env[nameOf("PROTOCOL")]?.trim() === "grpc" || (/^https?:\/\//i.test(url) && URL.canParse(url))) return;
  throw new ConfigError(`${nameOf("ENDPOINT")} must be an http:// or https:// URL, such as http://localhost:4318.`);
}

function prometheusAddress({ metricsAddress }: TelemetryOptions, env: Env, asked: string[]): Address | undefined {
  const own = metricsAddress ?? (env.OUTLAST_METRICS_ADDRESS || undefined);
  if (own !== undefined) return own === false ? undefined : addressIn(own, "The metrics address");
  if (!asked.includes("prometheus")) return undefined;
  const { port } = addressIn(env.OTEL_EXPORTER_PROMETHEUS_PORT || 9464, "OTEL_EXPORTER_PROMETHEUS_PORT");
  return { host: env.OTEL_EXPORTER_PROMETHEUS_HOST || "127.0.0.1", port };
}
