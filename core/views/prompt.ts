import { isLookUp, READ_RESOURCE, READ_RESULT } from "../base/names.ts";
import { MEDIA_LIMITS, mediaKind, REQUEST_FILE_BYTES, type StoredAttachment } from "../define/attachment.ts";
import type { Prompt } from "../define/model.ts";
import type { Entry } from "../journal/entries.ts";
import type { AgentSpec } from "../journal/spec.ts";
import type { ModelTask } from "../wire/model.ts";
import { attachmentsOf, type Files, messagesOf } from "./messages.ts";

type Step = Pick<ModelTask, "turn" | "step" | "final">;

/** What a step asks the model. The model's activity and every reader of an export use this, so they cannot disagree. */
export function buildPrompt(
  context: readonly Entry[],
  { spec, task, files }: { spec: AgentSpec; task: Step; files: Files },
): Prompt {
  const canPage = context.some((entry) => "pageable" in entry && entry.pageable);
  const hasLinks = context.some((entry) => "links" in entry && entry.links);
  const tools = spec.tools.filter(
    ({ name }) => (canPage || name !== READ_RESULT) && (hasLinks || name !== READ_RESOURCE),
  );
  return {
    system: [spec.instructions, spec.skills].filter(Boolean).join("\n\n"),
    messages: messagesOf(context, files),
    tools,
    toolChoice: task.final ? "none" : toolChoiceOf(spec, context, task),
    output: spec.output,
  };
}

/** The newest attachments that one request may hold. */
export function attachmentsToSend(context: readonly Entry[]): StoredAttachment[] {
  const left: Record<"image" | "document" | "bytes", number> = {
    image: MEDIA_LIMITS.image.count,
    document: MEDIA_LIMITS.document.count,
    bytes: REQUEST_FILE_BYTES,
  };
  return attachmentsOf(context)
    .toReversed()
    .filter(({ mediaType, bytes }) => {
      left[mediaKind(mediaType)] -= 1;
      left.bytes -= bytes;
      return left[mediaKind(mediaType)] >= 0 && left.bytes >= 0;
    });
}

/** `toolChoice` applies until its agent has made a valid call in the turn that meets it, if it has such a tool. */
function toolChoiceOf(
  { toolChoice, tools, search }: AgentSpec,
  context: readonly Entry[],
  task: Step,
): Prompt["toolChoice"] {
  if (toolChoice === "auto") return "auto";
  const meets = (tool: string): boolean => (toolChoice === "required" ? !isLookUp(tool) : tool === toolChoice.tool);
  const request = context.find(({ type, turn }) => type === "message" && turn === task.turn);
  const isMet = (entry: Entry): boolean =>
    entry.type === "outcome"
      ? entry.status !== "invalid" && meets(entry.tool)
      : // A compaction that had to keep the turn's message reached into the turn, and may have removed the call.
        entry.type === "compaction" && entry.keep.includes(request?.seq ?? 0);
  const own = context.slice(context.findLastIndex(({ type }) => type === "handoff") + 1);
  const holds = task.step === 1 || !own.some((entry) => entry.turn === task.turn && isMet(entry));
  const canMeet = (search && toolChoice === "required") || tools.some(({ name }) => meets(name));
  return holds && canMeet ? toolChoice : "auto";
}
