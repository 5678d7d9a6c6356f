import { z } from "zod";
import { ConversationError } from "../../core/base/errors.ts";
import { loadAttachment } from "../../stores/attachments.ts";
import { checkInput, cursorInput } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { readPage } from "./journal.ts";
import { seqBefore } from "./transcript.ts";

/** The content of a file that an event names. Undefined if the client's storage does not have it. */
export async function readAttachment(link: Link, cursor: string, index: number): Promise<Uint8Array | undefined> {
  const { session, workflowId } = link;
  const at = checkInput(cursorInput, cursor, "attachment: the cursor");
  checkInput(z.int().min(0), index, "attachment: the index");
  const { entries } = await withTimeout(session, (signal) => readPage(link, seqBefore(at), signal));
  const entry = entries.find(({ seq }) => seq === at?.seq);
  const file = entry && "attachments" in entry ? entry.attachments?.[index] : undefined;
  if (!file) throw new ConversationError("not_found", `That event of ${workflowId} has no attachment ${index}.`);
  return loadAttachment(file, { blobs: session.stores.blobs, workflowId });
}
