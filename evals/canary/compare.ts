import { z } from "zod";
import type { Client } from "../../client/index.ts";
import { type Duration, toMs } from "../../core/base/time.ts";
import { checkOptions, durationOption, functionOption, optionsObject } from "../../core/checks/options.ts";
import { BASE } from "../../core/define/variants.ts";
import { inParallel } from "../in-parallel.ts";
import { reportOf, type VariantsReport } from "./report.ts";
import { readSample, sampleOf } from "./sample.ts";
import { noteUnread, type UnreadConversation } from "./unread.ts";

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
  const { drawn, from, isPartial } = await sampleOf(client, agent, { earliest, limit });
  const progress = { done: 0, total: drawn.length };
  const unread: UnreadConversation[] = [];
  const read = await inParallel(drawn, READ_AT_ONCE, async (each) => {
    const sample = await readSample(client, each.workflowId, earliest).catch(async (cause: unknown) => {
      // An outage is no fault of this conversation. The look itself throws if Temporal or the client is gone.
      if (!(await client.hasWorker())) throw cause;
      noteUnread(unread, drawn, { failed: each, cause });
    });
    progress.done += 1;
    options.onProgress?.({ ...progress });
    return sample ?? [];
  });
  // The list dates a conversation from its last rollover, which would hand the base long ones from before the period.
  const tried = read.flat().filter(({ variant }) => variant !== BASE);
  const start = tried.reduce((first, { beganAt }) => Math.min(first, beganAt), from);
  const samples = read.flat().filter(({ beganAt }) => beganAt >= start);
  return { ...reportOf(agent, samples), from: new Date(start).toISOString(), sampled: isPartial, unread };
}
