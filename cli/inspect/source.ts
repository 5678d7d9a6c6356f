import { stat } from "node:fs/promises";
import type { Link } from "../../client/connection/link.ts";
import { OutlastError, UnavailableError } from "../../core/base/errors.ts";
import { AGENT_NAME, splitWorkflowId } from "../../core/base/names.ts";
import { readExport } from "../../core/checks/export.ts";
import type { ConversationExport } from "../../core/wire/export.ts";
import { readText } from "../../evals/text.ts";
import { loadTemporalOptions } from "../temporal-options.ts";

const NEEDS_WORKER = "A worker reads a conversation out of its history, even one that has ended.";

/** The export in that file, if there is such a file. */
export async function exportIn(target: string): Promise<ConversationExport | undefined> {
  const found = await stat(target).catch(() => undefined);
  if (found && !found.isDirectory()) return readExport(await readText(target), target);
  if (isWorkflowId(target)) return undefined;
  throw new OutlastError(`${JSON.stringify(target)} is neither a file nor a workflow id, which is <agent>/<id>.`);
}

/** The client is loaded only here, so that reading a file is quick and needs no server. */
export async function withConversation<T>(workflowId: string, use: (link: Link) => Promise<T>): Promise<T> {
  if (!isWorkflowId(workflowId)) {
    throw new OutlastError(`${JSON.stringify(workflowId)} is not a workflow id, which is <agent>/<id>.`);
  }
  const [{ openSession }, { withLink }, { NoWorkerError }] = await Promise.all([
    import("../../client/connection/session.ts"),
    import("../../client/connection/link.ts"),
    import("../../client/connection/rpc.ts"),
  ]);
  const session = await openSession(await loadTemporalOptions());
  try {
    return await withLink({ session, workflowId }, use);
  } catch (error) {
    if (!(error instanceof NoWorkerError)) throw error;
    throw new UnavailableError(`${error.message} ${NEEDS_WORKER}`, { cause: error });
  } finally {
    await session.close();
  }
}

export async function exportOf(link: Link, blobs: boolean): Promise<ConversationExport> {
  return (await import("../../client/read/export.ts")).exportConversation(link, { blobs });
}

export function gapText({ from, to }: { from: number; to: number }): string {
  const which = from === to ? `Entry ${from} is` : `Entries ${from} to ${to} are`;
  return `${which} missing: the run has passed Temporal's retention, and this client has no OUTLAST_STORAGE that kept it.`;
}

function isWorkflowId(text: string): boolean {
  const { agent, id } = splitWorkflowId(text);
  return AGENT_NAME.test(agent) && !/^\.\.?$/.test(agent) && id !== "";
}
