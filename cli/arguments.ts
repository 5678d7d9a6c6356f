import { InvalidArgumentError } from "commander";
import { inexactNumber, type Json } from "../core/base/json.ts";
import { type Duration, isDuration } from "../core/base/time.ts";

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Expected a port from 1 to 65535.");
}

export function duration(text: string): Duration {
  if (isDuration(text)) return text;
  throw new InvalidArgumentError("Expected a number with a unit (ms, s, m, h or d), like 7d.");
}

/** An empty value is nearly always a shell variable that was not set. */
export function name(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("It must not be empty.");
}

/** Boxed, since commander turns a parsed `null` into an empty string. */
export function json(text: string): { value: Json } {
  const inexact = inexactNumber(text);
  if (inexact) throw new InvalidArgumentError(`The number ${inexact} cannot be held exactly. Write it as a string.`);
  try {
    return { value: JSON.parse(text) };
  } catch {
    throw new InvalidArgumentError(`Expected JSON, quoted for your shell, like '{"amount": 5}'.`);
  }
}

export function percent(text: string): number {
  if (/^\d+(\.\d+)?%?$/.test(text) && Number.parseFloat(text) <= 100) {
    // 0.9 is far more often meant as 90% than as less than 1%, and as a floor it would let anything through.
    if (!/^0\.\d*[1-9]\d*$/.test(text)) return Number.parseFloat(text);
    throw new InvalidArgumentError(`Expected a percentage, like 90. For less than 1, write ${text}%.`);
  }
  throw new InvalidArgumentError("Expected a percentage from 0 to 100.");
}

export function upTo(most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from 1 to ${most}.`);
  };
}

// Flags that several commands take.

export const CONFIG = [
  "-c, --config <file>",
  "the config (default: outlast.config.ts, .js or .mjs here)",
  name,
] as const;
export const CONVERSATION = "--conversation <id>";
export const ACTOR = [
  "--actor <id>",
  "the user that the agent acts for (OUTLAST_ACTOR_TOKEN holds any token)",
  name,
] as const;
export const TENANT = ["--tenant <name>", "the tenant of that user", name] as const;
export const ONLY_TENANT = ["--tenant <name>", "only this tenant's", name] as const;
export const ONLY_ISSUER = ["--issuer <url>", "only those of this issuer's users", name] as const;
export const BY = ["--by <name>", "who decides (default: your login name)", name] as const;
export const REASON = ["--reason <text>", "why, for the record"] as const;
export const JSON_OUTPUT = ["--json", "print JSON"] as const;
