import { Timeline } from "../../core/views/timeline.ts";
import type { ConversationExport } from "../../core/wire/export.ts";

/** What a canary counts of a finished turn. */
export interface Turn {
  variant: string | undefined;
  failed: boolean;
  calls: number;
  invalidCalls: number;
  steps: number;
  cost: number | undefined;
  /** From its start to its end, less its waits for a request. */
  latencyMs: number;
}

/** A cancelled turn is left out, since the user and not the model ended it. A retried one counts as its failure. */
export function turnsOf({ entries }: ConversationExport): Turn[] {
  const timeline = new Timeline();
  const turns: Turn[] = [];
  let variant: string | undefined;
  let counts = { calls: 0, invalidCalls: 0 };
  for (const entry of entries) {
    const item = timeline.add(entry);
    if (item?.type === "agent") variant = item.variant;
    if (item?.type === "step") counts.calls += item.calls.length;
    if (item?.type === "call" && item.status === "invalid") counts.invalidCalls += 1;
    if (item?.type !== "turn_end") continue;
    const { error, steps, usage, time } = item;
    const turn = { variant, ...counts, steps, cost: usage.cost, latencyMs: time.totalMs - time.waitMs };
    const isRetried = entry.type === "turn_end" && entry.earlier !== undefined;
    if (error?.reason !== "cancelled" && !isRetried) turns.push({ ...turn, failed: error !== undefined });
    counts = { calls: 0, invalidCalls: 0 };
  }
  return turns;
}
