import { log } from "@temporalio/activity";
import type { StoredAttachment } from "../core/attachment.ts";
import type { Entry } from "../core/journal.ts";
import type { Files } from "../core/messages.ts";
import type { FilePart, Prompt } from "../core/model.ts";
import type { ModelTask } from "../core/model-work.ts";
import { attachmentsToSend, buildPrompt } from "../core/prompt.ts";
import type { AgentSpec } from "../core/spec.ts";
import { loadAttachment } from "../stores/attachments.ts";
import type { Blobs } from "../stores/index.ts";
import { currentRun } from "./workflow.ts";

export async function promptOf(
  context: readonly Entry[],
  { spec, task, blobs }: { spec: AgentSpec; task: ModelTask; blobs: Blobs | undefined },
): Promise<Prompt> {
  return buildPrompt(context, { spec, task, files: await loadFiles(attachmentsToSend(context), blobs) });
}

async function loadFiles(chosen: readonly StoredAttachment[], blobs: Blobs | undefined): Promise<Files> {
  const files = new Map<StoredAttachment, FilePart>();
  const load = async (file: StoredAttachment): Promise<void> => {
    const data = await loadAttachment(file, { blobs, workflowId: currentRun().workflowId });
    if (data) files.set(file, { type: "file", mediaType: file.mediaType, name: file.name, data });
    else log.warn("An attachment is missing from storage. Clients and workers need the same OUTLAST_STORAGE.");
  };
  await Promise.all(chosen.map(load));
  return files;
}
