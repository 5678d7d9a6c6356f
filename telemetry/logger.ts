import { IllegalStateError } from "@temporalio/common";
import { DefaultLogger, type LogEntry, type LogLevel, makeTelemetryFilterString, Runtime } from "@temporalio/worker";
import { ConfigError } from "../core/base/errors.ts";
import { logsContent } from "../core/base/log-content.ts";
import { jsonLine, recordOf, textLine } from "./log-lines.ts";

const LEVELS: readonly LogLevel[] = ["DEBUG", "INFO", "WARN", "ERROR"];
/** A warning of the SDK that is left out, since a worker for a tool's queue is meant to have no workflows. */
const ONLY_TOOLS = "No workflows registered, not polling for workflow tasks";
const DRAINING = "Draining: the worker takes no more work, and waits for what is running.";

/** Logs a line for each event to stderr, unless the application has installed a Temporal Runtime of its own. */
export function installLogger(setting = process.env.OUTLAST_LOG_LEVEL || "INFO"): void {
  const level = LEVELS.find((each) => each === setting.toUpperCase());
  if (!level) throw new ConfigError(`OUTLAST_LOG_LEVEL is "${setting}". Use one of ${LEVELS.join(", ")}.`);
  const lineOf = logsJson() ? jsonLine : textLine;
  const isWanted = ({ level: own, meta }: LogEntry): boolean =>
    level === "DEBUG" || own !== "INFO" || meta?.sdkComponent === "activity";
  const print = (entry: LogEntry): void => void process.stderr.write(lineOf(recordOf(entry, logsContent(process.env))));
  const write = (entry: LogEntry): void => {
    if (entry.message === ONLY_TOOLS) return;
    if (entry.meta?.state === "STOPPING") print({ ...entry, message: DRAINING });
    else if (isWanted(entry)) print(entry);
  };
  const logging = { filter: makeTelemetryFilterString({ core: "ERROR", other: "ERROR" }), forward: {} };
  try {
    Runtime.install({ logger: new DefaultLogger(level, write), telemetryOptions: { logging } });
  } catch (error) {
    // The SDK has no public way to ask whether a Runtime exists, and refuses a second one.
    if (!(error instanceof IllegalStateError)) throw error;
  }
}

/** JSON is the default wherever stderr is not a terminal. */
export function logsJson(): boolean {
  const format = process.env.OUTLAST_LOG_FORMAT || (process.stderr.isTTY ? "text" : "json");
  if (format === "json" || format === "text") return format === "json";
  throw new ConfigError(`OUTLAST_LOG_FORMAT is ${JSON.stringify(format)}. Use json or text.`);
}

/** Writes a line whatever the level is set to. */
export function announce(message: string, level: LogLevel = "INFO"): void {
  process.stderr.write((logsJson() ? jsonLine : textLine)(recordOf({ level, message }, false)));
}

/** Logs Node's own warnings as JSON lines. It replaces their listeners, so it suits a process that is only a worker. */
export function logProcessWarnings(): void {
  if (!logsJson() || process.listenerCount("warning") === 0) return;
  process.removeAllListeners("warning").on("warning", ({ message }) => announce(message, "WARN"));
}
