import { ConversationError, OutlastError, UnavailableError } from "../core/errors.ts";
import type { Entry } from "../core/journal.ts";
import { type Archive, archiveName, FORMAT_VERSION, type JournalPage, type Segment } from "../core/wire.ts";
import type { Link } from "./link.ts";

/** Stands for the `entries` entries up to `seq`, which no run and no archive holds any more. */
export interface Gap {
  type: "gap";
  seq: number;
  entries: number;
}

export interface Page extends Pick<JournalPage, "head" | "actorId"> {
  /** Empty only at the journal's end. */
  entries: (Entry | Gap)[];
}

/** The next entries after `after`: from the newest run, or else from an archive or the run that wrote them. */
export async function readPage(link: Link, after: number, signal: AbortSignal): Promise<Page> {
  const { entries, earlier, head, actorId } = await link.query("journal", { after }, { signal });
  return { head, actorId, entries: earlier ? await readEarlier(link, after, earlier, signal) : entries };
}

/** The same, but only from the run that wrote them or its archive. */
export async function readOwnPage(link: Link, after: number, signal: AbortSignal): Promise<Page["entries"]> {
  const { entries, earlier } = await link.query("journal", { after, own: true }, { signal });
  return earlier ? readEarlier(link, after, earlier, signal) : entries;
}

async function readEarlier(
  link: Link,
  after: number,
  { until, segments }: NonNullable<JournalPage["earlier"]>,
  signal: AbortSignal,
): Promise<Page["entries"]> {
  // With no segment that reaches back so far, the oldest is asked, since it knows of those before it.
  const index = Math.max(
    0,
    segments.findLastIndex(({ from }) => from <= after + 1),
  );
  const [segment, next] = [segments[index], segments[index + 1]];
  const page = segment && (await readSegment(link, after, segment, signal));
  if (page?.earlier) return readEarlier(link, after, page.earlier, signal);
  if (page?.entries.length) return page.entries;
  const seq = Math.min(until, next?.from ?? until) - 1;
  return [{ type: "gap", seq, entries: seq - after }];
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
