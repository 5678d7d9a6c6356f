import { ConversationError } from "../../core/base/errors.ts";
import { type JournalSource, ownPageAfter, type Page, pageAfter } from "../../core/journal/reader.ts";
import { readParts } from "../../temporal/archives.ts";
import type { Link } from "../connection/link.ts";
import { retryingRpc } from "../connection/rpc.ts";

export type { Gap, Page } from "../../core/journal/reader.ts";

export function readPage(link: Link, after: number, signal: AbortSignal): Promise<Page> {
  return pageAfter(sourceOf(link, signal), after);
}

/** Like `readPage`, and includes the older `agent` entries that a rollover does not carry. */
export function readOwnPage(link: Link, after: number, signal: AbortSignal): Promise<Page["entries"]> {
  return ownPageAfter(sourceOf(link, signal), after);
}

function sourceOf(link: Link, signal: AbortSignal): JournalSource {
  const { session, workflowId } = link;
  return {
    workflowId,
    query: (input) => link.query("journal", input, { signal }),
    queryRun: (runId, after) =>
      link.query("journal", { after }, { signal, runId }).catch((error: unknown) => {
        if (error instanceof ConversationError && error.code === "not_found") return undefined;
        throw error;
      }),
    parts: (firstRunId, seq) =>
      retryingRpc(session, signal, () => readParts(session.temporal, { workflowId, firstRunId }, seq)),
    blob: async (name) => session.stores.blobs?.get(workflowId, name),
  };
}
