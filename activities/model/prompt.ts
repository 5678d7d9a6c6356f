import { KeyError, UnavailableError } from "../../core/base/errors.ts";
import type { StoredAttachment } from "../../core/define/attachment.ts";
import type { FilePart, Prompt } from "../../core/define/model.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { MISSING_FILE, STORAGE_DOWN } from "../../core/journal/outage.ts";
import type { AgentSpec } from "../../core/journal/spec.ts";
import { attachmentsOf, type Files } from "../../core/views/messages.ts";
import { attachmentsToSend, buildPrompt } from "../../core/views/prompt.ts";
import type { ModelTask } from "../../core/wire/model.ts";
import { loadAttachment } from "../../stores/attachments.ts";
import type { Blobs } from "../../stores/index.ts";
import { expectedFailure } from "../failures.ts";
import { currentRun } from "../workflow.ts";

export async function promptOf(
  context: readonly Entry[],
  { spec, task, blobs }: { spec: AgentSpec; task: ModelTask; blobs: Blobs | undefined },
): Promise<Prompt> {
  return buildPrompt(context, { spec, task, files: await loadFiles(context, task, blobs) });
}

/** A turn never goes on without a file that its user believes the model has. */
async function loadFiles(context: readonly Entry[], task: ModelTask, blobs: Blobs | undefined): Promise<Files> {
  const files = new Map<StoredAttachment, FilePart>();
  const load = async (file: StoredAttachment): Promise<void> => {
    const data = await loadAttachment(file, { blobs, workflowId: currentRun().workflowId }).catch((error: unknown) => {
      if (error instanceof KeyError) throw error;
      // Any other error is a damaged blob, which is as good as missing.
      if (error instanceof UnavailableError) throw expectedFailure({ type: STORAGE_DOWN, message: error.message });
    });
    if (data) files.set(file, { type: "file", mediaType: file.mediaType, name: file.name, data });
    else if (!wasReportedMissing(file, context, task)) throw missing(file);
  };
  await Promise.all(attachmentsToSend(context).map(load));
  return files;
}

/** A missing file fails one turn. Later turns go on and tell the model, or that one file would fail them all. */
function wasReportedMissing(file: StoredAttachment, context: readonly Entry[], { turn }: ModelTask): boolean {
  const reported = context.findLastIndex(
    (entry) => entry.type === "turn_end" && entry.error?.reason === "missing_file" && entry.turn !== turn,
  );
  return attachmentsOf(context.slice(0, reported + 1)).includes(file);
}

function missing({ name }: StoredAttachment): Error {
  const fix = "Give clients and workers the same OUTLAST_STORAGE, or restore it, and retry. Or send the file again.";
  return expectedFailure({
    type: MISSING_FILE,
    message: `The file ${JSON.stringify(name)} is missing from storage, or damaged. ${fix}`,
  });
}
