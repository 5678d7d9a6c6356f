import { log } from "@temporalio/activity";
import { ApplicationFailure, type ApplicationFailureOptions } from "@temporalio/common";
import { errorFields, logsContent } from "../core/base/log-content.ts";

/** A failure that Outlast has dealt with: it carries no stack trace into history, and the SDK does not log it again. */
export function expectedFailure(options: ApplicationFailureOptions): ApplicationFailure {
  const failure = ApplicationFailure.create({ ...options, category: "BENIGN" });
  failure.stack = "";
  return failure;
}

/**
 * Logs an event whose `detail` may quote a user, a model or a tool, as any error's message may. Unless content is
 * logged, the detail is left out, and only the error's class, code and stack frames stay.
 */
export function logDetail(level: "info" | "warn", event: string, detail: string, error?: unknown): void {
  if (logsContent(process.env)) log[level](`${event}: ${detail}`, { error });
  else log[level](`${event}.`, errorFields(error));
}
