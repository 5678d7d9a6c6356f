import { isDuration, toMs } from "./duration.ts";

/** Milliseconds to wait, from a duration, a date or a `Retry-After` header. Undefined for anything else. */
export function retryAfterMs(value: Date | string | null | undefined): number | undefined {
  if (value === null || value === undefined) return undefined;
  if (isDuration(value)) return toMs(value);
  if (typeof value === "string" && /^\s*\d+(\.\d+)?\s*$/.test(value)) return Math.ceil(Number(value) * 1000);
  const wait = new Date(value).getTime() - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
