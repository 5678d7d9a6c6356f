import type { Entry, EntryBody } from "../journal/entries.ts";

export const EXPORT_FORMAT = "outlast-export";
export const EXPORT_VERSION = 1;

/**
 * A whole conversation as plain JSON. It has all that users, models and tools said, and no token, claim or credential.
 * A sub-agent's conversation has an export of its own.
 */
export interface ConversationExport {
  format: typeof EXPORT_FORMAT;
  version: typeof EXPORT_VERSION;
  workflowId: string;
  agent: string;
  /** Unset before the first message. */
  actorId?: string | undefined;
  tenant?: string | undefined;
  /** In ISO 8601. */
  exportedAt: string;
  /** The journal in order, across rollovers. With the gaps, it covers every position from 1. */
  entries: Entry[];
  gaps: ExportGap[];
  /** The attachments and whole results that the entries name as `blob`, in base64. */
  blobs: Record<string, string>;
  /** Those that were left out, or that the client's storage does not have. */
  missingBlobs: string[];
}

/** The entries `from` to `to`, whose run has passed Temporal's retention with no storage to keep them. */
export interface ExportGap {
  from: number;
  to: number;
  /** It is known to hold nothing but earlier versions of the agent. */
  onlyAgents?: true;
}

/** The names of the blobs that these entries point to. */
export function blobsNamedIn(entries: readonly EntryBody[]): string[] {
  const holders = entries.flatMap((entry) => [
    ...(("attachments" in entry && entry.attachments) || []),
    ...("whole" in entry && entry.whole ? [entry.whole] : []),
  ]);
  return [...new Set(holders.flatMap((holder) => ("blob" in holder ? holder.blob : [])))];
}
