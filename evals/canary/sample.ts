import type { Client, ConversationInfo } from "../../client/index.ts";
import { ConversationError, KeyError, OutlastError } from "../../core/base/errors.ts";
import { hashText } from "../../core/base/hash.ts";
import { BASE } from "../../core/define/variants.ts";
import { entriesOf } from "../../core/journal/entries.ts";
import { type Turn, turnsOf } from "./turns.ts";

/** One conversation's finished turns on the variant that it began with. */
export interface Sample {
  variant: string;
  beganAt: number;
  turns: Turn[];
}

export interface Drawn {
  workflowId: string;
  variant: string;
}

type Reader = Pick<Client, "list" | "conversationOf">;

const MOST_LISTED = 100_000;

/**
 * Up to `limit` conversations of each variant, all from one period. They are drawn by hash: the newest of a busy base
 * would cover an hour, and those of a small canary a week.
 */
export async function sampleOf(
  client: Reader,
  agent: string,
  { earliest, limit }: { earliest: number; limit: number },
): Promise<{ drawn: Drawn[]; from: number; isPartial: boolean }> {
  const startOf = (info: ConversationInfo): number => Date.parse(info.runStartedAt);
  const listed = await client.list({ agent, since: new Date(Math.max(0, earliest)), limit: MOST_LISTED });
  // Its variant may be sealed too, and then nothing says how much of a canary would be missing.
  const locked = listed.find(({ unreadable }) => unreadable);
  if (locked) throw new KeyError(`${locked.workflowId}: ${locked.unreadable}`);
  const recent = listed.filter((info): info is ConversationInfo & Drawn => info.variant !== undefined);
  const tried = recent.filter(({ variant }) => variant !== BASE);
  if (tried.length === 0) {
    const found = listed.length === 0 ? "no conversations on this task queue" : "no conversation on a variant";
    throw new OutlastError(
      `Agent ${agent} has ${found} in that time. Check its name and its variants' weights, or look further back.`,
    );
  }
  const from = tried.reduce((first, info) => Math.min(first, startOf(info)), Infinity);

  const lots = new Map<string, (Drawn & { lot: string })[]>();
  for (const { workflowId, variant } of recent.filter((info) => startOf(info) >= from)) {
    if (!lots.has(variant)) lots.set(variant, []);
    lots.get(variant)?.push({ workflowId, variant, lot: hashText(workflowId) });
  }
  const groups = [...lots.values()].map((group) => group.sort((a, b) => (a.lot < b.lot ? -1 : 1)));
  return {
    drawn: groups.flatMap((group) => group.slice(0, limit).map(({ workflowId, variant }) => ({ workflowId, variant }))),
    from,
    isPartial: listed.length === MOST_LISTED || groups.some(({ length }) => length > limit),
  };
}

/** Undefined for a conversation that was never placed by chance, since it is older than the variants or the period. */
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
