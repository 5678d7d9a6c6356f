import { ApplicationFailure } from "@temporalio/common";
import type { LogEntry } from "@temporalio/worker";
import { errorFields } from "../core/base/log-content.ts";
import { causeOf, clip } from "../core/base/text.ts";

const LONGEST = { message: 4000, field: 1000 };
/** When the SDK cannot read a task, it logs its arguments, and the token with which anyone could complete it. */
const PRIVATE = ["task", "taskEncoded", "taskToken"];
/** The private fields, and those of the SDK that add nothing. */
const LEFT_OUT = new Set([...PRIVATE, "sdkComponent", "isLocal", "workflowType", "activityId", "error"]);
const RENAMED: Record<string, string> = { workflowRunId: "runId", activityType: "activity" };

interface LogRecord {
  time: string;
  level: string;
  message: string;
  conversation?: string;
  activity?: string;
  errorType?: string;
  errorCode?: string;
  error?: string;
  stack?: string[];
}

/** Of an entry's fields, only text, numbers and booleans are kept: an object may hold anything. */
export function recordOf(
  { level, message, meta = {}, timestampNanos }: Pick<LogEntry, "level" | "message"> & Partial<LogEntry>,
  withContent: boolean,
): LogRecord {
  const { workflowId, conversation = workflowId, stack, error } = meta;
  const fields = Object.entries(meta).flatMap(([name, value]) => {
    const isPlain = ["string", "number", "boolean"].includes(typeof value);
    if (!isPlain || LEFT_OUT.has(name) || (name === "workflowId" && value === conversation)) return [];
    const key = Object.hasOwn(RENAMED, name) ? RENAMED[name] : name;
    return [[key, typeof value === "string" ? clip(value, LONGEST.field) : value]];
  });
  // Outlast's own failures carry what a tool or a provider said. Any other error is the SDK's, or was logged on purpose.
  const isContent = error instanceof ApplicationFailure && error.category === "BENIGN";
  const time = new Date(timestampNanos ? Number(timestampNanos / 1_000_000n) : Date.now()).toISOString();
  const head = { time, level, message: clip(String(message), LONGEST.message) };
  return {
    ...head,
    ...(typeof conversation === "string" && { conversation }),
    ...Object.fromEntries(fields),
    ...(Array.isArray(stack) && { stack: stack.map(String) }),
    ...errorFields(error),
    ...(error !== undefined && (withContent || !isContent) && { error: causeOf(error, LONGEST.field) }),
    ...head,
  };
}

/** JSON leaves some controls and separators as they are, and terminals and log shippers act on them. */
export function jsonLine(record: LogRecord): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${JSON.stringify(record).replace(/[\p{Cc}\u2028\u2029]/gu, escaped)}\n`;
}

export function textLine(record: LogRecord): string {
  const { time, level, message, conversation, activity, errorType, errorCode, error, stack = [] } = record;
  const about = [conversation, activity].filter(Boolean).join(" ");
  const cause = [errorType, errorCode, error].filter(Boolean).join(": ");
  const details = [...(cause ? [cause] : []), ...stack].map((line) => `    ${line}`);
  return `${[`${time} ${level} ${about ? `[${about}] ` : ""}${message}`, ...details].map(withoutControls).join("\n")}\n`;
}

/** Text from a user, a model or a tool must not steer the terminal, or forge a line. */
function withoutControls(text: string): string {
  return text.replace(/\p{Cc}/gu, " ");
}
