import { z } from "zod";
import type { Client } from "../../client/index.ts";
import { OutlastError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { type Duration, toMs } from "../../core/base/time.ts";
import { checkOptions, durationOption, functionOption, optionsObject } from "../../core/checks/options.ts";
import { BASE } from "../../core/define/variants.ts";
import { inParallel } from "../in-parallel.ts";
import { plural } from "../text.ts";
import { reportOf, type VariantsReport } from "./report.ts";
import { readSample, type Sample, type Sampled, sampleOf } from "./sample.ts";

export interface CompareOptions {
  /** Only conversations that began this recently. Default `"7d"`. */
  since?: Duration | undefined;
  /** How many conversations of each variant are read. Default 200. */
  limit?: number | undefined;
  onProgress?: ((progress: { done: number; total: number }) => void) | undefined;
}

const READ_AT_ONCE = 8;

const compareOptions = optionsObject({
  since: durationOption.default("7d"),
  limit: z.int().min(1).max(10_000).default(200),
  onProgress: functionOption.optional(),
});

/** Compares each variant of an agent with its base, on real conversations. A worker must be up, to answer for them. */
export async function compareVariants(
  client: Pick<Client, "list" | "conversationOf" | "hasWorker">,
  agent: string,
  options: CompareOptions = {},
): Promise<VariantsReport> {
  const { since, limit } = checkOptions(compareOptions, options, "compareVariants");
  const earliest = Date.now() - toMs(since);
  const { sampled, from, isPartial } = await sampleOf(client, agent, { earliest, limit });
  const progress = { done: 0, total: sampled.length };
  const unread: UnreadConversation[] = [];
  const readOne = async (each: Sampled): Promise<Sample | []> => {
    const sample = await readSample(client, each.workflowId, earliest).catch(async (cause: unknown) => {
      // An outage is no fault of this conversation. `hasWorker` itself throws if Temporal or the client is gone.
      if (!(await client.hasWorker())) throw cause;
      noteUnread(unread, sampled, { failed: each, cause });
    });
    progress.done += 1;
    options.onProgress?.({ ...progress });
    return sample ?? [];
  };
  const read = (await inParallel(sampled, READ_AT_ONCE, readOne)).flat();
  // The list dates a conversation from its last rollover, which would hand the base long ones from before the period.
  const tried = read.filter(({ variant }) => variant !== BASE);
  const start = tried.reduce((first, { beganAt }) => Math.min(first, beganAt), from);
  const samples = read.filter(({ beganAt }) => beganAt >= start);
  return { ...reportOf(agent, samples), from: new Date(start).toISOString(), sampled: isPartial, unread };
}

/** A conversation of the sample that could not be read, and so is in no figure. */
export interface UnreadConversation {
  workflowId: string;
  variant: string;
  error: string;
}

/**
 * Notes why `failed` could not be read. It throws once that is so for over a tenth of a variant's sample, since the
 * variant may be the cause, and the rest would then flatter it.
 */
function noteUnread(
  unread: UnreadConversation[],
  sampled: readonly Sampled[],
  { failed, cause }: { failed: Sampled; cause: unknown },
): void {
  const error = causeOf(cause);
  unread.push({ ...failed, error });
  const count = (all: readonly Sampled[]): number => all.filter(({ variant }) => variant === failed.variant).length;
  if (count(unread) * 10 <= count(sampled)) return;
  const share = `Over a tenth of the ${plural(count(sampled), "conversation")} on ${failed.variant} cannot be read`;
  throw new OutlastError(`${share}, which is too many for a fair comparison. ${failed.workflowId}: ${error}`, {
    cause,
  });
}
