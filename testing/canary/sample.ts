import type { Client, ConversationInfo } from "../../client/index.ts";
import { ConversationError, OutlastError } from "../../core/errors.ts";
import { hashText } from "../../core/hash.ts";
import { entriesOf } from "../../core/journal.ts";
import { BASE } from "../../core/variants.ts";
import { type Turn, turnsOf } from "./turns.ts";

/** One conversation's finished turns on the variant that it began with. */
export interface Sample {
  variant: string;
  beganAt: number;
  turns: Turn[];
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
): Promise<{ workflowIds: string[]; from: number; isPartial: boolean }> {
  const startOf = (info: ConversationInfo): number => Date.parse(info.runStartedAt);
  const listed = await client.list({ agent, since: new Date(Math.max(0, earliest)), limit: MOST_LISTED });
  const recent = listed.filter(({ variant }) => variant !== undefined);
  const tried = recent.filter(({ variant }) => variant !== BASE);
  if (tried.length === 0) {
    const found = listed.length === 0 ? "no conversations on this task queue" : "no conversation on a variant";
    throw new OutlastError(
      `Agent ${agent} has ${found} in that time. Check its name and its variants' weights, or look further back.`,
    );
  }
  const from = tried.reduce((first, info) => Math.min(first, startOf(info)), Infinity);

  const drawn = new Map<string | undefined, { workflowId: string; lot: string }[]>();
  for (const { workflowId, variant } of recent.filter((info) => startOf(info) >= from)) {
    if (!drawn.has(variant)) drawn.set(variant, []);
    drawn.get(variant)?.push({ workflowId, lot: hashText(workflowId) });
  }
  const groups = [...drawn.values()].map((group) => group.sort((a, b) => (a.lot < b.lot ? -1 : 1)));
  return {
    workflowIds: groups.flatMap((group) => group.slice(0, limit).map(({ workflowId }) => workflowId)),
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
