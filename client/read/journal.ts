import { ConversationError, OutlastError, UnavailableError } from "../../core/base/errors.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { type ArchivePart, lastInArchiveOf, partWith } from "../../core/wire/archive.ts";
import {
  type Archive,
  archiveName,
  FORMAT_VERSION,
  type JournalPage,
  type Segment,
} from "../../core/wire/conversation.ts";
import { readParts } from "../../temporal/archives.ts";
import type { Link } from "../connection/link.ts";
import { retryingRpc } from "../connection/rpc.ts";

/** Stands for the `entries` entries up to `seq`, which no run and no archive holds any more. */
export interface Gap {
  type: "gap";
  seq: number;
  entries: number;
}

export interface Page extends Pick<JournalPage, "head" | "actorId" | "tenant"> {
  /** Empty only at the journal's end. */
  entries: (Entry | Gap)[];
}

/** The next entries after `after`: from the newest run, or else from an archive or the run that wrote them. */
export async function readPage(link: Link, after: number, signal: AbortSignal): Promise<Page> {
  const { entries, earlier, firstRunId, head, actorId, tenant } = await link.query("journal", { after }, { signal });
  const about = { head, actorId, tenant };
  if (!earlier) return { ...about, entries };
  const archives = archivesOf(link, firstRunId, signal);
  const part = partWith(await archives(after + 1), after + 1);
  if (!part) return { ...about, entries: await readEarlier(link, after, { earlier, archives, signal }) };
  const kept = part.entries.filter(({ seq }) => seq > after);
  return kept.length > 0 ? { ...about, entries: kept } : readPage(link, part.to, signal);
}

/** Like `readPage`, and includes the older `agent` entries that a rollover does not carry. */
export async function readOwnPage(link: Link, after: number, signal: AbortSignal): Promise<Page["entries"]> {
  const { entries, earlier, firstRunId } = await link.query("journal", { after, own: true }, { signal });
  if (!earlier) return entries;
  const archives = archivesOf(link, firstRunId, signal);
  const kept = (await archives(after + 1)).flatMap((part) => part.entries).find(({ seq }) => seq === after + 1);
  return kept ? [kept] : readEarlier(link, after, { earlier, archives, signal });
}

type EarlierRuns = NonNullable<JournalPage["earlier"]>;

/** Reads the parts of the archive workflow whose range covers the entry `seq`. */
type Archives = (seq: number) => Promise<ArchivePart[]>;

function archivesOf({ session, workflowId }: Link, firstRunId: string | undefined, signal: AbortSignal): Archives {
  if (!firstRunId) return async () => [];
  const owner = { workflowId, firstRunId };
  return (seq) => retryingRpc(session, signal, () => readParts(session.temporal, owner, seq));
}

async function readEarlier(
  link: Link,
  after: number,
  { earlier, archives, signal }: { earlier: EarlierRuns; archives: Archives; signal: AbortSignal },
): Promise<Page["entries"]> {
  const { until, segments } = earlier;
  // With no segment that reaches back so far, the oldest is asked, since it knows of those before it.
  const index = Math.max(
    0,
    segments.findLastIndex(({ from }) => from <= after + 1),
  );
  const [segment, next] = [segments[index], segments[index + 1]];
  const page = segment && (await readSegment(link, after, segment, signal));
  if (page?.earlier) return readEarlier(link, after, { earlier: page.earlier, archives, signal });
  if (page?.entries.length) return page.entries;
  const seq = (await nextArchived(archives, after + 1, Math.min(until, next?.from ?? until))) - 1;
  return [{ type: "gap", seq, entries: seq - after }];
}

/** Where the first part after entry `lost` begins, or else `end`. */
async function nextArchived(archives: Archives, lost: number, end: number): Promise<number> {
  for (let seq = lost; seq < end; seq = lastInArchiveOf(seq) + 1) {
    const starts = (await archives(seq)).map(({ from }) => from).filter((from) => from > lost);
    if (starts.length > 0) return Math.min(end, ...starts);
  }
  return end;
}

async function readSegment(
  link: Link,
  after: number,
  { runId, from }: Segment,
  signal: AbortSignal,
): Promise<Pick<JournalPage, "entries" | "earlier"> | undefined> {
  let outage: UnavailableError | undefined;
  const archive = await readArchive(link, runId).catch((error: unknown): undefined => {
    if (!(error instanceof UnavailableError)) throw error;
    outage = error;
  });
  if (archive && after + 1 < from) return { entries: [], earlier: { until: from, segments: archive.earlier } };
  if (archive) return { entries: archive.entries.filter(({ seq }) => seq > after) };
  return link.query("journal", { after }, { signal, runId }).catch((error: unknown) => {
    if (!(error instanceof ConversationError && error.code === "not_found")) throw error;
    // The archive may hold what the run held, so this is no gap.
    if (outage) throw outage;
    return undefined;
  });
}

async function readArchive({ session, workflowId }: Link, runId: string): Promise<Archive | undefined> {
  const bytes = await session.stores.blobs?.get(workflowId, archiveName(runId));
  const archive = bytes && (JSON.parse(new TextDecoder().decode(bytes)) as Archive);
  if (!archive || archive.version === FORMAT_VERSION) return archive;
  throw new OutlastError(`Part of ${workflowId} is archived in format ${archive.version}. Upgrade Outlast to read it.`);
}
