import { isJsonObject, type Json, jsonBytes } from "../../core/base/json.ts";
import { clip, headWithin, inertLine } from "../../core/base/text.ts";
import { type Entry, entriesOf, openingMessage } from "../../core/journal/entries.ts";
import { REQUEST_KINDS, type Request } from "../../core/journal/request.ts";
import type { CallTask } from "../../core/wire/activities.ts";

/** Temporal's limit is 400 bytes, which must also hold a payload's metadata and a cipher's. */
const SUMMARY_BYTES = 160;
const VALUE_LENGTH = 48;
const SECRET_NAME = /passw|passphrase|secret|token$|api.?key|private.?key|authorization|credential/i;

/** A row's label in the Temporal UI's timeline, which puts the activity's or the workflow's type before it. */
export function summaryOf(...parts: (string | false | undefined)[]): string {
  const text = parts.filter(Boolean).join(" · ");
  return inertLine(jsonBytes(text) <= SUMMARY_BYTES ? text : `${headWithin(text, SUMMARY_BYTES - 3)}…`);
}

/** A first step shows its message. A later one shows what went wrong before it, since a refused call has no row. */
export function stepSummary(context: readonly Entry[], { turn, step }: { turn: string; step: number }): string {
  if (step === 1) return summaryOf("step 1", `"${clip(openingMessage(context, turn)?.text ?? "", 80)}"`);
  const since = context.slice(context.findLastIndex(({ type }) => type === "reply") + 1);
  const failed = entriesOf(since, "outcome").flatMap(({ tool, status, error }) => (error ? `${tool}: ${status}` : []));
  return summaryOf(`step ${step}`, failed.length > 0 && `after ${failed.join(", ")}`);
}

/**
 * A hook's call shows no arguments: its tool may be hidden, and they are the application's and not the model's. Give
 * `tool` for a local activity, since the UI puts no type before the summary of one.
 */
export function callSummary(
  { hook, mode, approved, home, before, input }: CallTask,
  tool?: string,
): string | undefined {
  const attempt = before && !mode && `attempt ${before.failures.length + 1}`;
  // A call in the background counts as approved whether or not anybody was asked.
  const parts = [tool, hook, mode ?? (approved && !home && "approved"), attempt, !hook && argumentsOf(input)];
  return parts.some(Boolean) ? summaryOf(...parts) : undefined;
}

export function requestSummary({ kind, tool }: Request): string {
  return summaryOf(`${tool} waits for ${REQUEST_KINDS[kind].waitsFor}`);
}

export function argumentsOf(input: Json): string {
  return Object.entries(isJsonObject(input) ? withoutSecrets(input) : {})
    .slice(0, 12)
    .map(([name, value]) => `${name}: ${clip(JSON.stringify(value), VALUE_LENGTH)}`)
    .join(", ");
}

/** Hides each value, at any depth, whose name says that it is a secret. */
export function withoutSecrets<T extends object>(value: T): T {
  return JSON.parse(JSON.stringify(value, (name, each: unknown) => (SECRET_NAME.test(name) ? "…" : each))) as T;
}
