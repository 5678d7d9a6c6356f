import type { PruneOptions } from "../../client/index.ts";
import { formatBytes } from "../../core/base/text.ts";
import { withClient } from "../client.ts";
import { count, print, printJson } from "../output/terminal.ts";

export async function prune({ json, ...options }: PruneOptions & { json?: boolean }): Promise<void> {
  const result = await withClient((client) => client.prune(options));
  if (json) return printJson(result);
  for (const workflowId of result.conversations) print(workflowId);
  const amount = `${count(result.blobs, "blob")} (${formatBytes(result.bytes)})`;
  print(
    `${options.dryRun ? "Would remove" : "Removed"} ${amount} of ${count(result.conversations.length, "conversation")}.`,
  );
  if (result.unmarked.length === 0) return;
  const fix = "If no other Temporal cluster has used this store, add --include-unmarked.";
  print(`Kept the blobs of ${count(result.unmarked.length, "conversation")}, since they name no cluster. ${fix}`);
}
