import { answerOf } from "../../core/answer.ts";
import type { ConversationExport } from "../../core/export.ts";
import { type Entry, type EntryOf, entriesOf } from "../../core/journal.ts";

/** What a canary counts of a finished turn. */
export interface Turn {
  variant: string | undefined;
  failed: boolean;
  calls: number;
  invalidCalls: number;
  steps: number;
  cost: number | undefined;
  /** From its start to its end, less the time in which a request was open. */
  latencyMs: number;
}

/** A cancelled turn is left out, since the user and not the model ended it. */
export function turnsOf({ entries }: ConversationExport): Turn[] {
  const turns: Turn[] = [];
  const open = new Map<string, Entry[]>();
  let variant: string | undefined;
  for (const entry of entries) {
    if (entry.type === "agent") variant = entry.spec.variant;
    if (!open.has(entry.turn)) open.set(entry.turn, []);
    const own = open.get(entry.turn) as Entry[];
    own.push(entry);
    if (entry.type === "turn_end" && entry.error?.reason !== "cancelled")
      turns.push({ variant, ...countsOf(own, entry) });
  }
  return turns;
}

function countsOf(entries: Entry[], end: EntryOf<"turn_end">): Omit<Turn, "variant"> {
  const { calls, steps, usage } = answerOf(entries);
  const invalidCalls = calls.filter(({ status }) => status === "invalid").length;
  const latencyMs = end.at - (entriesOf(entries, "message")[0] ?? end).at - waitedMs(entries);
  return { failed: end.error !== undefined, calls: calls.length, invalidCalls, steps, cost: usage.cost, latencyMs };
}

function waitedMs(entries: Entry[]): number {
  let [waiting, total] = [0, 0];
  for (const [index, entry] of entries.entries()) {
    if (waiting > 0) total += entry.at - (entries[index - 1] as Entry).at;
    waiting += Number(entry.type === "request") - Number(entry.type === "decision");
  }
  return total;
}
