import type { Generate, GenerateContext, Generation } from "../../core/define/model.ts";
import { Catalogue } from "./parser/catalogue.ts";
import type { Segment } from "./parser/source.ts";
import { type Collector, readReply } from "./read-reply.ts";

/**
 * For a model with tool calling. A reply that writes a call to an offered tool as text is cut short there and gets a
 * correction; the call is not run. Every other reply is returned as it came.
 */
export function correctPlainTextCalls(generate: Generate): Generate {
  return async (prompt, context) => {
    if (prompt.tools.length === 0) return generate(prompt, context);
    const catalogue = new Catalogue(prompt);
    const collect = (onDelta: GenerateContext["onDelta"]): NativeReply => new NativeReply(onDelta, catalogue);
    const { generation, reply } = await readReply(generate, { prompt, context, catalogue, collect });
    if (reply.tool === undefined) return generation;

    const parts = cutText(generation.parts, reply.shown);
    if (generation.stop === "blocked" || parts.some((part) => part.type === "call")) return { ...generation, parts };
    const remedy =
      prompt.toolChoice === "none" ? "Answer without tools." : "Make the call through tool calling, or just answer.";
    const correction = `You wrote a call to ${reply.tool} as text, so it was not run. ${remedy}`;
    return { ...generation, parts, correction };
  };
}

class NativeReply implements Collector {
  /** The first offered tool that the text calls. */
  tool: string | undefined;
  /** How much of the text was streamed. */
  shown = 0;
  #held = "";
  readonly #onDelta: GenerateContext["onDelta"];
  readonly #catalogue: Catalogue;

  constructor(onDelta: GenerateContext["onDelta"], catalogue: Catalogue) {
    this.#onDelta = onDelta;
    this.#catalogue = catalogue;
  }

  add({ kind, text, calls }: Segment): void {
    if (kind === "late_think_end") this.tool = undefined;
    this.tool ??= calls.find((call) => this.#catalogue.offers(call.tool))?.tool;
    this.#held += text;
    if (this.tool !== undefined || !this.#held) return;
    this.#onDelta("text", this.#held);
    this.shown += this.#held.length;
    this.#held = "";
  }

  end(): void {}
}

function cutText(parts: Generation["parts"], length: number): Generation["parts"] {
  let left = length;
  return parts.flatMap((part): Generation["parts"] => {
    if (part.type !== "text") return [part];
    const text = part.text.slice(0, left);
    left -= text.length;
    return text ? [{ ...part, text }] : [];
  });
}
