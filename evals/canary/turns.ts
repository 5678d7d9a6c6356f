import { Story } from "../../core/views/timeline.ts";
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
  const story = new Story();
  const turns: Turn[] = [];
  let variant: string | undefined;
  let counts = { calls: 0, invalidCalls: 0 };
  for (const entry of entries) {
    const moment = story.add(entry);
    if (moment?.type === "agent") variant = moment.variant;
    if (moment?.type === "step") counts.calls += moment.calls.length;
    if (moment?.type === "call" && moment.status === "invalid") counts.invalidCalls += 1;
    if (moment?.type !== "turn_end") continue;
    const { error, steps, usage, time } = moment;
    const turn = { variant, ...counts, steps, cost: usage.cost, latencyMs: time.totalMs - time.waitMs };
    const isRetried = entry.type === "turn_end" && entry.earlier !== undefined;
    if (error?.reason !== "cancelled" && !isRetried) turns.push({ ...turn, failed: error !== undefined });
    counts = { calls: 0, invalidCalls: 0 };
  }
  return turns;
}
