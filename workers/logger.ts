import { DefaultLogger, type LogEntry, type LogLevel, makeTelemetryFilterString, Runtime } from "@temporalio/worker";
import { doubtIn } from "../core/doubt.ts";
import { ConfigError } from "../core/errors.ts";

const LEVELS: readonly LogLevel[] = ["DEBUG", "INFO", "WARN", "ERROR"];
const DRAINING = "Draining: the worker takes no more work, and waits for what is running.";

/** Logs a line for each event to stderr, unless the application has installed a Temporal Runtime of its own. */
export function installLogger(setting = "INFO"): void {
  const level = LEVELS.find((each) => each === setting.toUpperCase());
  if (!level) throw new ConfigError(`OUTLAST_LOG_LEVEL is "${setting}". Use one of ${LEVELS.join(", ")}.`);
  if (Runtime._instance) return;
  const isNews = ({ level: own, meta }: LogEntry): boolean =>
    level === "DEBUG" || own !== "INFO" || meta?.sdkComponent === "activity";
  const write = (entry: LogEntry): void => {
    // The workflow fails a query on purpose then, and the caller asks again.
    if (level !== "DEBUG" && doubtIn(entry.meta?.error)) return;
    if (entry.meta?.state === "STOPPING") process.stderr.write(lineOf({ ...entry, message: DRAINING }));
    else if (isNews(entry)) process.stderr.write(lineOf(entry));
  };
  Runtime.install({
    logger: new DefaultLogger(level, write),
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: "ERROR", other: "ERROR" }), forward: {} },
    },
  });
}

function lineOf({ level, message, meta = {} }: LogEntry): string {
  const about = [meta.workflowId, meta.activityType].filter(Boolean).join(" ");
  const line = inert(`${new Date().toISOString()} ${level} ${about ? `[${about}] ` : ""}${message}`);
  const trace: unknown = meta.error instanceof Error ? meta.error.stack || meta.error.message : meta.error;
  const details = typeof trace === "string" ? trace.split("\n").slice(0, 8) : [];
  return `${[line, ...details.map((each) => `    ${inert(each.slice(0, 500))}`)].join("\n")}\n`;
}

/** Text from a user, a model or a tool must not steer the terminal, or forge a line. */
function inert(text: string): string {
  return text.replace(/\p{Cc}/gu, " ");
}
