import { ConfigError } from "../../core/base/errors.ts";
import type { Blobs } from "./blobs.ts";
import { NO_WORKFLOW } from "./offload.ts";

interface PruneOptions {
  /** Whether Temporal still knows any run of the workflow, open or closed. Must throw when it cannot tell. */
  exists(workflowId: string): Promise<boolean>;
  /** Spares a conversation with a write younger than this, because a client uploads before its workflow starts. */
  olderThanMs: number;
  /** Takes the blobs that name no cluster for this one's. */
  includeUnmarked?: boolean | undefined;
  dryRun?: boolean | undefined;
}

export interface PruneResult {
  /** Workflow ids, sorted. */
  conversations: string[];
  blobs: number;
  bytes: number;
  /** Conversations that this cluster does not have, and whose blobs were kept because they name no cluster. */
  unmarked: string[];
}

/** Removes the blobs that only this cluster wrote for conversations that are gone. If `exists` throws, none is removed. */
export async function pruneBlobs(blobs: Blobs, options: PruneOptions): Promise<PruneResult> {
  const { olderThanMs, includeUnmarked, dryRun } = options;
  if (!(olderThanMs >= 0)) throw new ConfigError(`olderThanMs must be zero or more, not ${olderThanMs}.`);
  const cutoff = Date.now() - olderThanMs;

  const gone: string[] = [];
  for await (const workflowId of blobs.conversations()) {
    if (workflowId !== NO_WORKFLOW && (await options.exists(workflowId)) === false) gone.push(workflowId);
  }

  const result: PruneResult = { conversations: [], blobs: 0, bytes: 0, unmarked: [] };
  for (const workflowId of gone.sort()) {
    // Ages are read just before the removal, to spare a conversation that started again while the others were looked up.
    const inventory = await blobs.inventory(workflowId);
    if (inventory.lastWriteMs > cutoff) continue;
    if (inventory.writers.has("other")) {
      if (!dryRun) await inventory.disown();
    } else if (inventory.writers.has("unmarked") && !includeUnmarked) {
      result.unmarked.push(workflowId);
    } else if (dryRun || (await inventory.removeIfUnused())) {
      result.conversations.push(workflowId);
      result.blobs += inventory.blobs;
      result.bytes += inventory.bytes;
    }
  }
  return result;
}
