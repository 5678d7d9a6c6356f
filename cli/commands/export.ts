import { writeFile } from "node:fs/promises";
import { exportOf, gapText, withConversation } from "../inspect/source.ts";
import { count, exactJson, note, print, printJson } from "../output/terminal.ts";

export async function exportConversation(
  workflowId: string,
  { output, blobs, json }: { output?: string; blobs: boolean; json?: boolean },
): Promise<void> {
  const exported = await withConversation(workflowId, (link) => exportOf(link, blobs));
  const { entries, gaps, missingBlobs } = exported;
  for (const gap of gaps) note(gapText(gap), "yellow");
  if (blobs && missingBlobs.length > 0) {
    note(
      `${count(missingBlobs.length, "stored file")} could not be found. Use the workers' OUTLAST_STORAGE.`,
      "yellow",
    );
  }
  if (output === undefined) return printJson(exported);
  // It holds all that was said, unencrypted.
  await writeFile(output, `${exactJson(exported, 2)}\n`, { mode: 0o600 });
  if (json) printJson({ file: output, entries: entries.length, gaps, missingBlobs });
  else print(`Wrote ${workflowId} to ${output}.`);
}
