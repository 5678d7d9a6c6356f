import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { clip } from "../../core/base/text.ts";
import { type GenerateContext, type Generation, ModelError, type Prompt } from "../../core/define/model.ts";
import { blocked, cutOff, type Ending, endingFor, estimatedUsage } from "../replies.ts";
import { withToolNames } from "../wire-names.ts";
import type { ProviderOptions } from "./settings.ts";
import { type SdkUsage, usageOf } from "./usage.ts";

/** The parts of a provider's stream that Outlast reads, in specifications v2 to v4. */
export type StreamPart = { providerMetadata?: ProviderOptions; providerExecuted?: boolean } & (
  | { type: `${"text" | "reasoning"}-${"start" | "delta" | "end"}`; id: string; delta?: string }
  | { type: "tool-input-start"; id: string; toolName: string }
  | { type: "tool-input-delta"; id: string; delta: string }
  | { type: "tool-call"; toolCallId: string; toolName: string; input: string }
  | { type: "stream-start"; warnings?: Warning[] }
  | { type: "finish"; finishReason: string | { unified: string; raw?: string }; usage?: SdkUsage }
  | { type: "file" }
  | { type: "error"; error: unknown }
);

type Warning = Partial<Record<"feature" | "setting" | "details" | "message", string>> & { type: string };
type Part = Generation["parts"][number];
type Finish = Extract<StreamPart, { type: "finish" }>;

/** Gathers the stream of one reply. */
export class Reply {
  readonly #parts: Part[] = [];
  /** The parts that are still being written, by their kind and id. A provider may use an id again after its end. */
  readonly #open = new Map<string, Part>();
  readonly #warnings = new Set<string>();
  readonly #context: GenerateContext;
  #finish: Finish | undefined;

  constructor(context: GenerateContext) {
    this.#context = context;
  }

  add(event: StreamPart): void {
    if (event.providerExecuted) {
      if (event.type !== "tool-call") return;
      this.#warnings.add(`The provider ran its own tool ${clip(event.toolName, 80)}. That call is not recorded.`);
      return;
    }
    switch (event.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = event.type.startsWith("text") ? "text" : "reasoning";
        const part = this.#partFor(`${type} ${event.id}`, { type, text: "" });
        part.text += event.delta ?? "";
        keepMetadata(part, event.providerMetadata);
        if (event.delta) this.#context.onDelta(type, event.delta);
        if (event.type.endsWith("-end")) this.#open.delete(`${type} ${event.id}`);
        break;
      }
      case "tool-input-start":
        this.#partFor(`call ${event.id}`, { type: "call", tool: event.toolName, arguments: "", providerId: event.id });
        break;
      case "tool-input-delta": {
        const part = this.#open.get(`call ${event.id}`);
        if (part?.type === "call") part.arguments += event.delta;
        break;
      }
      case "tool-call": {
        const { toolCallId: providerId, toolName: tool, input } = event;
        const call = { type: "call" as const, tool, arguments: input ?? "", providerId };
        keepMetadata(Object.assign(this.#partFor(`call ${providerId}`, call), call), event.providerMetadata);
        this.#open.delete(`call ${providerId}`);
        break;
      }
      case "stream-start":
        for (const warning of event.warnings ?? []) this.#warnings.add(describe(warning));
        break;
      case "file":
        this.#warnings.add("The model made a file. Only its text, reasoning and calls are kept.");
        break;
      case "finish":
        this.#finish = event;
    }
  }

  /** Throws if the attempt failed. */
  toGeneration(prompt: Prompt, label: string): Generation {
    if (!this.#finish) throw cutStream();
    const unfinished = new Set(this.#open.values());
    const written = this.#parts
      .filter((part) => part.type === "call" || part.text || (part.type === "reasoning" && part.opaque))
      .map((part) => (part.type === "call" && unfinished.has(part) ? { ...part, cutOff: true } : part));
    const parts = withToolNames(written, prompt.tools);
    const ending = endingOf(this.#finish, parts);
    const counted = usageOf(this.#finish.usage, this.#finish.providerMetadata);
    const { usage, warnings: estimated = [] } = counted ? { usage: counted } : estimatedUsage(prompt, parts);
    const warnings = [...[...this.#warnings].map((warning) => `${label}: ${warning}`), ...estimated];
    return { ...ending, usage, ...(warnings.length > 0 && { warnings }) };
  }

  #partFor<Kind extends Part>(key: string, fresh: Kind): Kind {
    if (!this.#open.has(key)) {
      this.#open.set(key, fresh);
      this.#parts.push(fresh);
    }
    return this.#open.get(key) as Kind;
  }
}

/** Metadata comes in pieces, such as an id at a part's start and a signature at its end. */
function keepMetadata(part: Part, metadata: ProviderOptions | undefined): void {
  for (const [provider, fields] of Object.entries(JSON.parse(JSON.stringify(metadata ?? {})) as JsonObject)) {
    const given = Object.entries(isJsonObject(fields) ? fields : {}).filter(([, value]) => value !== null);
    if (given.length === 0) continue;
    const merged = { ...(part.opaque?.[provider] as JsonObject), ...Object.fromEntries(given) };
    part.opaque = { ...part.opaque, [provider]: merged };
  }
}

function endingOf({ finishReason, providerMetadata = {} }: Finish, parts: Part[]): Ending {
  const { unified, raw } = typeof finishReason === "string" ? { unified: finishReason } : (finishReason ?? {});
  const isPromptBlocked = Object.values(providerMetadata).some((fields) => Object(fields?.promptFeedback).blockReason);
  if (unified === "content-filter" || isPromptBlocked) return blocked();
  if (unified === "stop" || unified === "tool-calls") return { stop: "end", parts };
  const known = raw && endingFor(raw, parts);
  if (known) return known;
  if (unified === "length") return cutOff(parts);
  // When its connection closes early, a provider still sends `finish`, with no reason from the service.
  if (!raw) throw cutStream();
  throw new ModelError("malformed", `The reply ended for an unknown reason: ${JSON.stringify(clip(raw, 80))}.`);
}

function cutStream(): ModelError {
  return new ModelError("unavailable", "The provider's response ended before the reply was complete.");
}

function describe({ type, feature, setting, details, message }: Warning): string {
  const subject = feature ?? setting;
  return [subject && `${subject} (${type}).`, details ?? message].filter(Boolean).join(" ") || type;
}
