import { hashOf } from "../base/hash.ts";
import type { Entry } from "../journal/entries.ts";

export const ARCHIVE_WORKFLOW_TYPE = "outlastArchive";
export const PART_SIGNAL = "part";
/** Tells an archive that the next one of its conversation has begun. */
export const NEXT_SIGNAL = "next";
/** An entry has at most about 400 KB, so this many stay under the 50 MB that one history may have. */
const ENTRIES_PER_ARCHIVE = 100;

/** A conversation for its whole life. A later one with the same workflow id has another first run. */
export interface ArchiveOwner {
  workflowId: string;
  firstRunId: string;
}

/** The input of a workflow that keeps old entries of a journal, as its signals. */
export interface ArchiveStart {
  version: number;
  /** The conversation. */
  workflowId: string;
  /** When it first looks whether the conversation is still open. */
  checkAfterMs: number;
}

/** All the entries from `from` to `to`, but for agents that were replaced earlier. Each of those is a part of its own. */
export interface ArchivePart {
  from: number;
  to: number;
  entries: Entry[];
}

/** What the ids of all of a conversation's archives start with. */
export function archivePrefixOf(workflowId: string): string {
  return `outlast:archive/${hashOf(workflowId)}/`;
}

/** The workflow that keeps entry `seq`. */
export function archiveIdOf({ workflowId, firstRunId }: ArchiveOwner, seq: number): string {
  return `${archivePrefixOf(workflowId)}${firstRunId}/${lastInArchiveOf(seq)}`;
}

/** The ids that the archives before this one have, if they exist. Newest first. */
export function* archiveIdsBefore(archiveId: string): Generator<string, undefined> {
  const prefix = archiveId.slice(0, archiveId.lastIndexOf("/") + 1);
  const last = Number(archiveId.slice(prefix.length));
  for (let seq = last - ENTRIES_PER_ARCHIVE; seq > 0; seq -= ENTRIES_PER_ARCHIVE) yield `${prefix}${seq}`;
}

export function lastInArchiveOf(seq: number): number {
  return Math.ceil(seq / ENTRIES_PER_ARCHIVE) * ENTRIES_PER_ARCHIVE;
}

export function partWith(parts: readonly ArchivePart[], seq: number): ArchivePart | undefined {
  return parts.find(({ from, to }) => from <= seq && seq <= to);
}
