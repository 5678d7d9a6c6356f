import { z } from "zod";
import { ConversationError } from "../../core/base/errors.ts";
import type { Attachment } from "../../core/define/attachment.ts";
import { loadAttachment } from "../../stores/attachments.ts";
import { checkInput, cursorInput } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { readPage } from "./journal.ts";
import { checkNotReset, seqBefore } from "./transcript.ts";

/**
 * A file that an event names, or undefined if the client's storage does not have it. It is found through the journal,
 * so no argument can name a blob, or another conversation's file.
 */
export async function readAttachment(
  link: Link,
  cursor: string,
  index: number,
): Promise<Required<Attachment> | undefined> {
  const { session, workflowId } = link;
  const at = checkInput(cursorInput, cursor, "attachment: the cursor");
  checkInput(z.int().min(0), index, "attachment: the index");
  const { entries } = await withTimeout(session, (signal) => readPage(link, seqBefore(at), signal));
  const entry = entries.find(({ seq }) => seq === at?.seq);
  if (entry) checkNotReset(link, entry, at);
  const file = entry && "attachments" in entry ? entry.attachments?.[index] : undefined;
  if (!file) throw new ConversationError("not_found", `That event of ${workflowId} has no attachment ${index}.`);
  const data = await loadAttachment(file, { blobs: session.stores.blobs, workflowId });
  return data && { type: "attachment", data, mediaType: file.mediaType, name: file.name };
}
