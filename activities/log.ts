import { log } from "@temporalio/activity";
import { errorFields, logsContent } from "../core/log-content.ts";

/**
 * Logs an event whose `detail` may quote a user, a model or a tool, as any error's message may. Unless content is
 * logged, the detail is left out, and only the error's class, code and stack frames stay.
 */
export function logDetail(level: "info" | "warn", event: string, detail: string, error?: unknown): void {
  if (logsContent(process.env)) log[level](`${event}: ${detail}`, { error });
  else log[level](`${event}.`, errorFields(error));
}
