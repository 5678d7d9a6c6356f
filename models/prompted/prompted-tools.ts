import type { Generate, GenerateContext, Generation, Prompt, ProposedCall } from "../../core/define/model.ts";
import { Catalogue } from "./parser/catalogue.ts";
import type { Segment } from "./parser/source.ts";
import { type Collector, readReply } from "./read-reply.ts";
import { choiceInstruction, renderPrompt } from "./render.ts";

/** Gives tools to a model that has no tool calling: they are described in its prompt, and read out of its text. */
export function withPromptedTools(generate: Generate): Generate {
  return async (prompt, context) => {
    const { generation, reply } = await readReply(generate, {
      prompt: renderPrompt(prompt),
      context,
      catalogue: new Catalogue(prompt),
      collect: (onDelta) => new PromptedReply(onDelta, prompt.tools.length > 0),
    });

    const parts: Generation["parts"] = generation.parts.filter((part) => part.type === "reasoning");
    if (reply.reasoning.trim()) parts.push({ type: "reasoning", text: reply.reasoning.trim() });
    if (reply.text) parts.push({ type: "text", text: reply.text });
    if (generation.stop === "blocked") return { ...generation, parts };

    // Some servers parse calls out of the text themselves, even when they were sent no tools.
    const calls = [...reply.calls, ...generation.parts.filter((part) => part.type === "call")];
    const correction = correctionFor(prompt, calls.length > 0, reply.hasInventedResult);
    return {
      ...generation,
      parts: prompt.toolChoice === "none" ? parts : [...parts, ...calls],
      ...(correction && { correction }),
    };
  };
}

function correctionFor(prompt: Prompt, hasCalls: boolean, hasInventedResult: boolean): string | undefined {
  const { toolChoice } = prompt;
  if (hasCalls) return toolChoice === "none" ? `Your call was not run. ${choiceInstruction(prompt)}` : undefined;
  if (hasInventedResult) return "You wrote a tool result yourself, so it was discarded. Call a tool, or just answer.";
  const instruction = toolChoice !== "none" && choiceInstruction(prompt);
  return instruction ? `You made no call. ${instruction}` : undefined;
}

/** A prompted model's reply. Its text ends at the first call: what follows was written without the result. */
class PromptedReply implements Collector {
  text = "";
  reasoning = "";
  calls: ProposedCall[] = [];
  hasInventedResult = false;
  readonly #onDelta: GenerateContext["onDelta"];
  readonly #hasTools: boolean;
  #written = "";
  /** White space waits for the next word, so that none is left dangling before a call. */
  #space = "";
  #followsMarkup = false;

  constructor(onDelta: GenerateContext["onDelta"], hasTools: boolean) {
    this.#onDelta = onDelta;
    this.#hasTools = hasTools;
  }

  add({ kind, text, calls }: Segment): void {
    if (kind === "late_think_end") {
      [this.text, this.calls, this.hasInventedResult] = ["", [], false];
      this.#think(this.#written);
    } else if (kind === "reasoning") this.#think(text);
    else if (kind === "markup") this.#space = this.text && this.#space;
    else if (kind === "text" || !this.#hasTools) this.#say(text);
    else if (kind === "invented") this.hasInventedResult = true;
    else for (const call of calls) this.calls.push(call);
    this.#followsMarkup ||= kind === "markup" || kind === "late_think_end";
    this.#written += text;
  }

  end(): void {
    if (this.text && this.#space && !this.#followsMarkup && !this.#isOver()) this.#emit(this.#space);
  }

  #think(text: string): void {
    this.reasoning += text;
    if (text) this.#onDelta("reasoning", text);
  }

  #say(text: string): void {
    if (this.#isOver()) return;
    const words = text.trimEnd();
    if (words) {
      const spaced = this.#space + words;
      this.#emit(this.#followsMarkup && !this.text ? spaced.trimStart() : spaced);
      this.#space = "";
    }
    this.#space += text.slice(words.length);
  }

  #emit(text: string): void {
    this.text += text;
    this.#onDelta("text", text);
  }

  #isOver(): boolean {
    return this.calls.length > 0 || this.hasInventedResult;
  }
}
