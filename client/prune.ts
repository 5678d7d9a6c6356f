import { z } from "zod";
import { ConfigError } from "../core/base/errors.ts";
import { type Duration, isDuration, toMs } from "../core/base/time.ts";
import { optionsObject } from "../core/checks/options.ts";
import { type PruneResult, pruneBlobs } from "../stores/index.ts";
import { checkInput } from "./connection/input.ts";
import { exists } from "./connection/runs.ts";
import type { Session } from "./connection/session.ts";

export interface PruneOptions {
  /** Spares a conversation with a newer write, since a client uploads before its workflow starts. Default `"1d"`. */
  olderThan?: Duration | undefined;
  /** Also removes blobs that 0.1.0 wrote, which name no cluster. Set it only if no other cluster has used the store. */
  includeUnmarked?: boolean | undefined;
  dryRun?: boolean | undefined;
}

const pruneInput = optionsObject({
  olderThan: z.custom<Duration>(isDuration, 'expected a duration with a unit, like "12h"').optional(),
  includeUnmarked: z.boolean().optional(),
  dryRun: z.boolean().optional(),
});

export async function prune(session: Session, options: PruneOptions): Promise<PruneResult> {
  const { olderThan = "1d", ...rest } = checkInput(pruneInput, options, "prune");
  const { blobs } = session.stores;
  if (!blobs)
    throw new ConfigError("There is no storage to prune. Set OUTLAST_STORAGE to the workers' folder or bucket.");
  return pruneBlobs(blobs, {
    olderThanMs: toMs(olderThan),
    ...rest,
    exists: (workflowId) => exists({ session, workflowId }),
  });
}
