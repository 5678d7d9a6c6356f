// Reads a journal across its runs and archives. Clients and activities each supply the requests.
import { OutlastError, UnavailableError } from "../base/errors.ts";
import { type ArchivePart, lastInArchiveOf, partWith } from "../wire/archive.ts";
import {
  type Archive,
  archiveName,
  FORMAT_VERSION,
  type JournalPage,
  type Queries,
  type Segment,
} from "../wire/conversation.ts";
import type { Entry } from "./entries.ts";

export interface JournalSource {
  workflowId: string;
  query(input: Parameters<Queries["journal"]>[0]): Promise<JournalPage>;
  /** Undefined if Temporal no longer has that run. */
  queryRun(runId: string, after: number): Promise<JournalPage | undefined>;
  /** The parts of the archive workflow whose range covers the entry `seq`. */
  parts(firstRunId: string, seq: number): Promise<ArchivePart[]>;
  blob(name: string): Promise<Uint8Array | undefined>;
}

/** Stands for the `entries` entries up to `seq`, which no run and no archive holds any more. */
export interface Gap {
  type: "gap";
  seq: number;
  entries: number;
}

export interface Page extends Pick<JournalPage, "head" | "actorId" | "tenant" | "replaced"> {
  /** Empty only at the journal's end. */
  entries: (Entry | Gap)[];
}

/** The next entries after `after`: from the newest run, or else from an archive or the run that wrote them. */
export async function pageAfter(source: JournalSource, after: number): Promise<Page> {
  const { entries, earlier, firstRunId, head, actorId, tenant, replaced } = await source.query({ after, ranges: true });
  const about = { head, actorId, tenant, replaced };
  if (!earlier) return { ...about, entries };
  const archives = archivesOf(source, firstRunId);
  const part = partWith(await archives(after + 1), after + 1);
  if (!part) return { ...about, entries: await readEarlier(source, after, { earlier, archives }) };
  const kept = part.entries.filter(({ seq }) => seq > after);
  return kept.length > 0 ? { ...about, entries: kept } : pageAfter(source, part.to);
}

/** Like `pageAfter`, and includes the older `agent` entries that a rollover does not carry. */
export async function ownPageAfter(source: JournalSource, after: number): Promise<Page["entries"]> {
  const { entries, earlier, firstRunId } = await source.query({ after, own: true });
  if (!earlier) return entries;
  const archives = archivesOf(source, firstRunId);
  const kept = (await archives(after + 1)).flatMap((part) => part.entries).find(({ seq }) => seq === after + 1);
  return kept ? [kept] : readEarlier(source, after, { earlier, archives });
}

type EarlierRuns = NonNullable<JournalPage["earlier"]>;
type Archives = (seq: number) => Promise<ArchivePart[]>;

function archivesOf(source: JournalSource, firstRunId: string | undefined): Archives {
  return async (seq) => (firstRunId ? source.parts(firstRunId, seq) : []);
}

async function readEarlier(
  source: JournalSource,
  after: number,
  { earlier, archives }: { earlier: EarlierRuns; archives: Archives },
): Promise<Page["entries"]> {
  const { until, segments } = earlier;
  // With no segment that reaches back so far, the oldest is asked, since it knows of those before it.
  const index = Math.max(
    0,
    segments.findLastIndex(({ from }) => from <= after + 1),
  );
  const [segment, next] = [segments[index], segments[index + 1]];
  const page = segment && (await readSegment(source, after, segment));
  if (page?.earlier) return readEarlier(source, after, { earlier: page.earlier, archives });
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
  source: JournalSource,
  after: number,
  { runId, from }: Segment,
): Promise<Pick<JournalPage, "entries" | "earlier"> | undefined> {
  let outage: UnavailableError | undefined;
  const archive = await readArchive(source, runId).catch((error: unknown): undefined => {
    if (!(error instanceof UnavailableError)) throw error;
    outage = error;
  });
  if (archive && after + 1 < from) return { entries: [], earlier: { until: from, segments: archive.earlier } };
  if (archive) return { entries: archive.entries.filter(({ seq }) => seq > after) };
  const page = await source.queryRun(runId, after);
  // The archive may hold what the run held, so this is no gap.
  if (!page && outage) throw outage;
  return page;
}

async function readArchive({ workflowId, blob }: JournalSource, runId: string): Promise<Archive | undefined> {
  const bytes = await blob(archiveName(runId));
  const archive = bytes && (JSON.parse(new TextDecoder().decode(bytes)) as Archive);
  if (!archive || archive.version === FORMAT_VERSION) return archive;
  throw new OutlastError(`Part of ${workflowId} is archived in format ${archive.version}. Upgrade Outlast to read it.`);
}
