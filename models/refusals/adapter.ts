import type { Generate, GenerateContext, Generation, ModelOptions, Prompt } from "../../core/define/model.ts";
import { withoutLeakedReasoning } from "../leaked-reasoning.ts";
import { correctPlainTextCalls } from "../prompted/plain-text-calls.ts";
import { withPromptedTools } from "../prompted/prompted-tools.ts";
import { renderPrompt } from "../prompted/render.ts";
import type { Fallback, Plan } from "./fallbacks.ts";

/** What a provider supplies. Its profile says what its model accepts, and a fallback changes that after a refusal. */
export interface Adapter<Profile extends object> {
  profile: Profile;
  /** No fallback changes these fields. */
  setByUser: Partial<Profile>;
  /** The change of profile that a fallback stands for, where the provider has one. */
  changes: Partial<Record<Fallback["name"], Partial<Profile>>>;
  /** A native reply's text is taken as it is, and not searched for calls or reasoning. */
  keepsText?: true;
  /** All that would be sent, as JSON. A fallback that leaves it unchanged is not tried. */
  request(prompt: Prompt, profile: Profile): unknown;
  /** Sends one request. A refusal is a ModelError of the kind `rejected`. */
  generate(prompt: Prompt, context: GenerateContext, profile: Profile): Promise<Generation>;
}

/** Sends requests through an adapter, with the fallbacks of a plan applied. */
export interface Sender {
  /** False if the fallback would undo a setting of the user's. */
  allows(fallback: Fallback): boolean;
  /** Equal for two plans that come to the same request. */
  fingerprint(prompt: Prompt, plan: Plan): string;
  send(prompt: Prompt, plan: Plan, context: GenerateContext): Promise<Generation>;
}

/** `prompted` says that even the first request describes its tools in the prompt. */
export type ToolMode = { toolCalling: NonNullable<ModelOptions["toolCalling"]>; prompted: boolean };

export function senderOf<Profile extends object>(
  adapter: Adapter<Profile>,
  { toolCalling, prompted }: ToolMode,
): Sender {
  const { changes, setByUser } = adapter;
  const profileOf = (plan: Plan): Profile =>
    Object.assign({ ...adapter.profile }, ...plan.map(({ name }) => changes[name]));
  const rewritten = (prompt: Prompt, plan: Plan): Prompt =>
    plan.reduce((last, fallback) => fallback.rewrite?.(last) ?? last, prompt);
  const isPrompted = (plan: Plan): boolean => prompted || plan.some(({ name }) => name === "promptedTools");
  return {
    allows({ name }) {
      if (name === "promptedTools") return toolCalling === "auto";
      return Object.keys(changes[name] ?? {}).every((field) => setByUser[field as keyof Profile] === undefined);
    },
    fingerprint(original, plan) {
      const prompt = rewritten(withStubFiles(original), plan);
      return JSON.stringify(adapter.request(isPrompted(plan) ? renderPrompt(prompt) : prompt, profileOf(plan)));
    },
    send(prompt, plan, context) {
      const bare: Generate = (asked, within) => adapter.generate(asked, within, profileOf(plan));
      const generate = isPrompted(plan)
        ? withPromptedTools(bare)
        : adapter.keepsText
          ? bare
          : correctPlainTextCalls(withoutLeakedReasoning(bare));
      return generate(rewritten(prompt, plan), context);
    },
  };
}

/** No fallback changes a file's bytes, so megabytes of them need not be encoded to compare two requests. */
function withStubFiles(prompt: Prompt): Prompt {
  const cut = <Part extends object>(part: Part): Part =>
    "data" in part && part.data instanceof Uint8Array ? { ...part, data: part.data.subarray(0, 1) } : part;
  const messages = prompt.messages.map((message) =>
    message.role === "assistant"
      ? message
      : {
          ...message,
          parts: message.parts.map((part) =>
            part.type === "result" ? { ...part, files: part.files.map(cut) } : cut(part),
          ),
        },
  );
  return { ...prompt, messages };
}
