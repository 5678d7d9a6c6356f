import type { Entry } from "../core/journal.ts";
import { type Archive, archiveName, FORMAT_VERSION } from "../core/wire.ts";
import type { ArchiveTask } from "../core/work.ts";
import { withHeartbeat } from "./heartbeat.ts";
import type { Services } from "./services.ts";
import { currentRun, queryRun } from "./workflow.ts";

/** Copies a run's part of the journal to storage, where it outlives Temporal's retention. */
export function archiveJournal({ stores }: Services, { from, to, earlier }: ArchiveTask): Promise<void> {
  return withHeartbeat(async () => {
    if (!stores.blobs) throw new Error("This worker has no OUTLAST_STORAGE.");
    const entries: Entry[] = [];
    for (let after = from - 1; after < to; ) {
      const page = await queryRun("journal", { after });
      entries.push(...page.entries.filter(({ seq }) => seq <= to));
      after = page.entries.at(-1)?.seq ?? to;
    }
    const { workflowId, runId } = currentRun();
    const archive: Archive = { version: FORMAT_VERSION, entries, earlier };
    await stores.blobs.putNamed(workflowId, archiveName(runId), Buffer.from(JSON.stringify(archive)));
  });
}
