import { log } from "@temporalio/activity";
import { MEDIA_LIMITS, mediaKind, REQUEST_FILE_BYTES, type StoredAttachment } from "../core/attachment.ts";
import type { Entry } from "../core/journal.ts";
import { attachmentsOf, type Files, messagesOf } from "../core/messages.ts";
import type { FilePart, Prompt } from "../core/model.ts";
import { READ_RESULT } from "../core/names.ts";
import type { AgentSpec } from "../core/spec.ts";
import type { ModelTask } from "../core/work.ts";
import { loadAttachment } from "../stores/attachments.ts";
import type { Blobs } from "../stores/index.ts";
import { currentRun } from "./workflow.ts";

export async function promptOf(
  context: readonly Entry[],
  { spec, task, blobs }: { spec: AgentSpec; task: ModelTask; blobs: Blobs | undefined },
): Promise<Prompt> {
  const canPage = context.some((entry) => "pageable" in entry && entry.pageable);
  const tools = spec.tools.filter(({ name }) => canPage || name !== READ_RESULT);
  return {
    system: spec.instructions,
    messages: messagesOf(context, await loadFiles(attachmentsOf(context), blobs)),
    tools,
    toolChoice: task.final ? "none" : toolChoiceOf(spec, context, task),
    output: spec.output,
  };
}

/** A choice holds until the turn has made a valid call that meets it, and only if the turn offers such a tool. */
function toolChoiceOf(
  { toolChoice, tools }: AgentSpec,
  context: readonly Entry[],
  task: ModelTask,
): Prompt["toolChoice"] {
  if (toolChoice === "auto") return "auto";
  const meets = (tool: string): boolean =>
    toolChoice === "required" ? tool !== READ_RESULT : tool === toolChoice.tool;
  const request = context.find(({ type, turn }) => type === "message" && turn === task.turn);
  const isMet = (entry: Entry): boolean =>
    entry.type === "outcome"
      ? entry.status !== "invalid" && meets(entry.tool)
      : // A cut that had to keep the turn's message went into the turn, and may have taken the call.
        entry.type === "compaction" && entry.keep.includes(request?.seq ?? 0);
  const holds = task.step === 1 || !context.some((entry) => entry.turn === task.turn && isMet(entry));
  return holds && tools.some(({ name }) => meets(name)) ? toolChoice : "auto";
}

/** The newest attachments that one request may hold. */
async function loadFiles(attachments: readonly StoredAttachment[], blobs: Blobs | undefined): Promise<Files> {
  const left: Record<"image" | "document" | "bytes", number> = {
    image: MEDIA_LIMITS.image.count,
    document: MEDIA_LIMITS.document.count,
    bytes: REQUEST_FILE_BYTES,
  };
  const chosen = attachments.toReversed().filter(({ mediaType, bytes }) => {
    left[mediaKind(mediaType)] -= 1;
    left.bytes -= bytes;
    return left[mediaKind(mediaType)] >= 0 && left.bytes >= 0;
  });
  const files = new Map<StoredAttachment, FilePart>();
  const load = async (file: StoredAttachment): Promise<void> => {
    const data = await loadAttachment(file, { blobs, workflowId: currentRun().workflowId });
    if (data) files.set(file, { type: "file", mediaType: file.mediaType, name: file.name, data });
    else log.warn("An attachment is missing from storage. Clients and workers need the same OUTLAST_STORAGE.");
  };
  await Promise.all(chosen.map(load));
  return files;
}
