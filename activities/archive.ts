import { Context } from "@temporalio/activity";
import { SIZES } from "../core/base/sizes.ts";
import { pageOf } from "../core/journal/context.ts";
import type { Entry } from "../core/journal/entries.ts";
import type { ArchiveTask, TemporalArchiveTask } from "../core/wire/activities.ts";
import { type ArchivePart, archiveIdOf, lastInArchiveOf, partWith } from "../core/wire/archive.ts";
import { type Archive, archiveName, FORMAT_VERSION } from "../core/wire/conversation.ts";
import { addPart, readParts } from "../temporal/archives.ts";
import { withHeartbeat } from "./heartbeat.ts";
import type { Services } from "./services.ts";
import { currentRun, queryRun } from "./workflow.ts";

/** Copies a run's part of the journal to storage, where it outlives Temporal's retention. */
export function archiveJournal({ stores }: Services, { from, to, earlier, actor }: ArchiveTask): Promise<void> {
  return withHeartbeat(async () => {
    if (!stores.blobs) throw new Error("This worker has no OUTLAST_STORAGE.");
    const { workflowId, runId } = currentRun();
    const archive: Archive = { version: FORMAT_VERSION, entries: await entriesBetween(from, to), earlier };
    await stores.blobs.putNamed(workflowId, archiveName(runId), Buffer.from(JSON.stringify(archive)), actor);
  });
}

/** Copies the entries that the next run will not hold into workflows that stay open. */
export function archiveInTemporal({ ranges, firstRunId, actor }: TemporalArchiveTask): Promise<{ archived: true }> {
  return withHeartbeat(async () => {
    const { client, info } = Context.current();
    const owner = { workflowId: currentRun().workflowId, firstRunId, actor, taskQueue: info.taskQueue };
    let known = { id: "", parts: [] as ArchivePart[] };
    const entries = await entriesBetween(ranges[0]?.from ?? 1, ranges.at(-1)?.to ?? 0);
    for (const part of ranges.flatMap(({ from, to }) => [...partsOf(from, to, entries)])) {
      const id = archiveIdOf(owner, part.from);
      if (id !== known.id) known = { id, parts: await readParts(client, owner, part.from) };
      // A retry must not add a part again, or the archive could outgrow its history.
      const newest = partWith(known.parts, part.from);
      if (!newest || signatureOf(newest) !== signatureOf(part)) await addPart(client, owner, part);
    }
    return { archived: true };
  });
}

async function entriesBetween(from: number, to: number): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (let after = from - 1; after < to; ) {
    const page = await queryRun("journal", { after });
    entries.push(...page.entries.filter(({ seq }) => seq <= to));
    after = page.entries.at(-1)?.seq ?? to;
  }
  return entries;
}

/** Each part fits in one payload, and lies within one archive. */
function* partsOf(first: number, last: number, all: Entry[]): Generator<ArchivePart> {
  for (let from = first; from <= last; ) {
    const end = Math.min(last, lastInArchiveOf(from));
    const wanted = all.filter(({ seq }) => seq >= from && seq <= end);
    const entries = pageOf(wanted, SIZES.page);
    const to = (wanted[entries.length]?.seq ?? end + 1) - 1;
    yield { from, to, entries };
    from = to + 1;
  }
}

function signatureOf({ from, to, entries }: ArchivePart): string {
  return [from, to, entries.at(-1)?.hash].join();
}
