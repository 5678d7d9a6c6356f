import type { Duration } from "../../core/duration.ts";
import { formatBytes } from "../../core/text.ts";
import { withClient } from "../client.ts";
import { count, print, printJson } from "../terminal.ts";

export async function prune({
  json,
  ...options
}: {
  olderThan?: Duration;
  dryRun?: boolean;
  json?: boolean;
}): Promise<void> {
  const result = await withClient((client) => client.prune(options));
  if (json) return printJson(result);
  for (const workflowId of result.conversations) print(workflowId);
  const amount = `${count(result.blobs, "blob")} (${formatBytes(result.bytes)})`;
  print(
    `${options.dryRun ? "Would remove" : "Removed"} ${amount} of ${count(result.conversations.length, "conversation")}.`,
  );
}
