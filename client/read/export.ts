import { z } from "zod";
import { splitWorkflowId } from "../../core/base/names.ts";
import { optionsObject } from "../../core/checks/options.ts";
import { type Entry, START } from "../../core/journal/entries.ts";
import {
  blobsNamedIn,
  type ConversationExport,
  EXPORT_FORMAT,
  EXPORT_VERSION,
  type ExportGap,
} from "../../core/wire/export.ts";
import { checkInput } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { type Page, readOwnPage } from "./journal.ts";
import { pagesAfter } from "./transcript.ts";

export interface ExportOptions {
  /** False leaves out the attachments and whole results that are in storage. Default true. */
  blobs?: boolean | undefined;
}

const exportInput = optionsObject({ blobs: z.boolean().optional() });

export async function exportConversation(link: Link, options: ExportOptions): Promise<ConversationExport> {
  const { blobs: withBlobs = true } = checkInput(exportInput, options, "export");
  const { session, workflowId } = link;
  // A worker replays an ended conversation for each query, so the first page names the actor too.
  const pages: Page[] = [];
  for await (const page of pagesAfter(link, 0)) pages.push(page);
  const { entries, gaps } = await wholeJournal(link, pages);
  const blobs: Record<string, string> = {};
  const missingBlobs: string[] = [];
  for (const name of blobsNamedIn(entries)) {
    const bytes = withBlobs ? await session.stores.blobs?.get(workflowId, name) : undefined;
    if (bytes) blobs[name] = Buffer.from(bytes).toString("base64");
    else missingBlobs.push(name);
  }
  const { agent } = splitWorkflowId(workflowId);
  const { actorId, tenant } = pages[0] ?? {};
  const about = { workflowId, agent, actorId, tenant, exportedAt: new Date().toISOString() };
  return { format: EXPORT_FORMAT, version: EXPORT_VERSION, ...about, entries, gaps, blobs, missingBlobs };
}

async function wholeJournal(link: Link, pages: Page[]): Promise<Pick<ConversationExport, "entries" | "gaps">> {
  const found = new Map<number, Entry>();
  const lost: ExportGap[] = [];
  let head = 0;
  for (const entry of pages.flatMap(({ entries }) => entries)) {
    const from = entry.type === "gap" ? entry.seq - entry.entries + 1 : entry.seq;
    // A rollover carries only the newest agent, so one that was replaced is fetched from the run that wrote it.
    for (let seq = head + 1; seq < from; seq++) {
      const [agent] = await withTimeout(link.session, (signal) => readOwnPage(link, seq - 1, signal));
      if (agent?.type === "agent") found.set(seq, agent);
      else lost.push({ from: seq, to: seq, onlyAgents: true });
    }
    if (entry.type === "gap") lost.push({ from, to: entry.seq });
    else found.set(entry.seq, entry);
    head = entry.seq;
  }
  // The context may still hold the agent, and what a compaction kept, from a run that is gone.
  if (lost.length > 0) for (const entry of await liveContext(link)) if (entry.seq <= head) found.set(entry.seq, entry);
  return {
    entries: [...found.values()].sort((a, b) => a.seq - b.seq),
    gaps: lost.flatMap((gap) => splitAround(gap, found)),
  };
}

/** The context of the newest run, or of the given one. */
export async function liveContext(link: Link, runId?: string): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (let more = true; more; ) {
    const { seq, hash } = entries.at(-1) ?? START;
    const page = await withTimeout(link.session, (signal) =>
      link.query("context", { after: { seq, hash } }, { signal, runId }),
    );
    entries.push(...page.entries);
    more = page.more;
  }
  return entries;
}

function splitAround(gap: ExportGap, found: ReadonlyMap<number, Entry>): ExportGap[] {
  const pieces: ExportGap[] = [];
  for (let seq = gap.from; seq <= gap.to; seq++) {
    if (found.has(seq)) continue;
    const last = pieces.at(-1);
    if (last?.to === seq - 1) last.to = seq;
    else pieces.push({ ...gap, from: seq, to: seq });
  }
  return pieces;
}
