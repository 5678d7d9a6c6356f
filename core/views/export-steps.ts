import type { StoredAttachment } from "../define/attachment.ts";
import type { FilePart, Prompt } from "../define/model.ts";
import { extendContext } from "../journal/context.ts";
import { type Entry, type EntryOf, entriesOf, lastOf } from "../journal/entries.ts";
import type { AgentSpec } from "../journal/spec.ts";
import type { ConversationExport } from "../wire/export.ts";
import { attachmentsToSend, buildPrompt } from "./prompt.ts";

/** One reply of the model, with the input that it was given. */
export interface RecordedStep {
  /** Counts the export's steps from 1, across turns. `reply.step` counts within the turn. */
  number: number;
  reply: EntryOf<"reply">;
  /** Unset if part of the input is missing from the export. */
  input: StepInput | undefined;
}

/** @experimental */
export interface StepInput {
  spec: AgentSpec;
  /** The entries that the prompt is built from. */
  context: Entry[];
  /** The prompt that the model was sent. Pass another `spec` for the prompt that it would have given. */
  prompt(spec?: AgentSpec): Prompt;
  /** The names of attachments that the model was sent and the export lacks. The prompt has a note in their place. */
  missingFiles(): string[];
}

/** Each recorded step, oldest first. A step's context is copied as it is reached, so take them one at a time. */
export function* recordedSteps(exported: ConversationExport): Generator<RecordedStep, void> {
  const { entries } = exported;
  const newestAgent = lastOf(entries, "agent");
  let [context, next] = [[] as Entry[], 0];
  const replies = entriesOf(entries, "reply").filter(({ origin }) => !origin);
  for (const [index, reply] of replies.entries()) {
    // The model did not read the entries that were written while it answered.
    for (let entry = entries[next]; entry && entry.seq <= reply.read; entry = entries[++next]) {
      context = extendContext(context, entry);
    }
    const agent = lastOf(context, "agent");
    const isKnown = agent && isWhole(context, { exported, reply, agent, isNewest: agent === newestAgent });
    const input = isKnown ? inputOf([...context], { exported, reply, spec: agent.spec }) : undefined;
    yield { number: index + 1, reply, input };
  }
}

interface Place {
  exported: ConversationExport;
  reply: EntryOf<"reply">;
}

function inputOf(context: Entry[], { exported, reply, spec: recorded }: Place & { spec: AgentSpec }): StepInput {
  const base64Of = (file: StoredAttachment): string | undefined =>
    "base64" in file ? file.base64 : Object.hasOwn(exported.blobs, file.blob) ? exported.blobs[file.blob] : undefined;
  return {
    spec: recorded,
    context,
    prompt(spec = recorded) {
      const files = new Map<StoredAttachment, FilePart>();
      for (const file of attachmentsToSend(context)) {
        const base64 = base64Of(file);
        if (base64)
          files.set(file, { type: "file", mediaType: file.mediaType, name: file.name, data: bytesOf(base64) });
      }
      const { turn, step } = reply;
      return buildPrompt(context, {
        spec,
        files,
        task: { turn, step, final: step > recorded.limits.steps || undefined },
      });
    },
    missingFiles: () => attachmentsToSend(context).flatMap((file) => (base64Of(file) ? [] : file.name)),
  };
}

/** Whether no gap hides part of a step's input. The newest agent entry is always exported, so it is in no gap. */
function isWhole(
  context: readonly Entry[],
  { exported, reply, agent, isNewest }: Place & { agent: Entry; isNewest: boolean },
): boolean {
  const { through = 0, keep = [] } = lastOf(context, "compaction") ?? {};
  return exported.gaps.every(({ from, to, onlyAgents }) => {
    if (from > reply.read) return true;
    if (from > agent.seq && !isNewest) return false;
    return onlyAgents || (to <= through && !keep.some((seq) => from <= seq && seq <= to));
  });
}

function bytesOf(base64: string): Uint8Array {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}
