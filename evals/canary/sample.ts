import type { Client, ConversationInfo } from "../../client/index.ts";
import { ConversationError, KeyError, OutlastError } from "../../core/base/errors.ts";
import { hashText } from "../../core/base/hash.ts";
import { BASE } from "../../core/define/variants.ts";
import { entriesOf } from "../../core/journal/entries.ts";
import { Timeline } from "../../core/views/timeline.ts";
import type { ConversationExport } from "../../core/wire/export.ts";

/** One conversation's finished turns on the variant that it began with. */
export interface Sample {
  variant: string;
  beganAt: number;
  turns: Turn[];
}

export interface Sampled {
  workflowId: string;
  variant: string;
}

type Reader = Pick<Client, "list" | "conversationOf">;

const MOST_LISTED = 100_000;

/**
 * Up to `limit` conversations of each variant, all from one period. They are chosen by hash: the newest of a busy base
 * would cover an hour, and those of a small canary a week.
 */
export async function sampleOf(
  client: Reader,
  agent: string,
  { earliest, limit }: { earliest: number; limit: number },
): Promise<{ sampled: Sampled[]; from: number; isPartial: boolean }> {
  const startOf = (info: ConversationInfo): number => Date.parse(info.runStartedAt);
  const listed = await client.list({ agent, since: new Date(Math.max(0, earliest)), limit: MOST_LISTED });
  // Its variant may be sealed too, and then nothing says how much of a canary would be missing.
  const locked = listed.find(({ unreadable }) => unreadable);
  if (locked) throw new KeyError(`${locked.workflowId}: ${locked.unreadable}`);
  const recent = listed.filter((info): info is ConversationInfo & Sampled => info.variant !== undefined);
  const tried = recent.filter(({ variant }) => variant !== BASE);
  if (tried.length === 0) {
    const found = listed.length === 0 ? "no conversations on this task queue" : "no conversation on a variant";
    throw new OutlastError(
      `Agent ${agent} has ${found} in that time. Check its name and its variants' weights, or look further back.`,
    );
  }
  const from = tried.reduce((first, info) => Math.min(first, startOf(info)), Infinity);

  const byVariant = new Map<string, (Sampled & { hash: string })[]>();
  for (const { workflowId, variant } of recent.filter((info) => startOf(info) >= from)) {
    if (!byVariant.has(variant)) byVariant.set(variant, []);
    byVariant.get(variant)?.push({ workflowId, variant, hash: hashText(workflowId) });
  }
  const groups = [...byVariant.values()].map((group) => group.sort((a, b) => (a.hash < b.hash ? -1 : 1)));
  return {
    sampled: groups.flatMap((group) =>
      group.slice(0, limit).map(({ workflowId, variant }) => ({ workflowId, variant })),
    ),
    from,
    isPartial: listed.length === MOST_LISTED || groups.some(({ length }) => length > limit),
  };
}

/** Undefined if the conversation began before the period or the variants, and so was not assigned one at random. */
export async function readSample(client: Reader, workflowId: string, earliest: number): Promise<Sample | undefined> {
  const exported = await client
    .conversationOf(workflowId)
    .export({ blobs: false })
    .catch((error: unknown) => {
      if (!(error instanceof ConversationError && error.code === "not_found")) throw error;
    });
  const [first] = entriesOf(exported?.entries ?? [], "agent");
  const variant = first?.spec.variant;
  if (!exported || !first || variant === undefined || first.at < earliest) return undefined;
  const turns = turnsOf(exported).filter((turn) => turn.variant === variant);
  return turns.length > 0 ? { variant, beganAt: first.at, turns } : undefined;
}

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
function turnsOf({ entries }: ConversationExport): Turn[] {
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
