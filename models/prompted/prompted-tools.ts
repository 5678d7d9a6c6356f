import type { Generate, GenerateContext, Generation, Prompt, ProposedCall } from "../../core/define/model.ts";
import { askIntent, mayHaveEffect } from "./confirm.ts";
import { Catalogue } from "./parser/catalogue.ts";
import type { Segment } from "./parser/source.ts";
import { type Collector, readReply } from "./read-reply.ts";
import { choiceInstruction, renderPrompt } from "./render.ts";

const UNCONFIRMED =
  "You wrote a call among other words, so it was not run. To make it, write only its tool_call block. To only show it, put it inside a ````text block.";

/** Gives tools to a model that has no tool calling: they are described in its prompt, and read out of its text. */
export function withPromptedTools(generate: Generate): Generate {
  const unconfirmed: Generate = async (prompt, context) => generationOf(await read(generate, prompt, context), prompt);
  return async (prompt, context) => {
    const { generation, reply } = await read(generate, prompt, context);
    const mayBeExample = reply.hasWords && prompt.toolChoice === "auto" && generation.stop !== "blocked";
    const calls = mayBeExample ? reply.calls.filter((call) => mayHaveEffect(prompt, call)) : [];
    if (calls.length > 0) {
      const intent = await askIntent(unconfirmed, { prompt, written: reply.text + reply.withheld, calls, context });
      if (intent === "example") reply.takeAsText();
      else if (intent === undefined) {
        reply.calls = [];
        return { ...generationOf({ generation, reply }, prompt), correction: UNCONFIRMED };
      }
    }
    return generationOf({ generation, reply }, prompt);
  };
}

interface Read {
  generation: Generation;
  reply: PromptedReply;
}

function read(generate: Generate, prompt: Prompt, context: GenerateContext): Promise<Read> {
  return readReply(generate, {
    prompt: renderPrompt(prompt),
    context,
    catalogue: new Catalogue(prompt),
    collect: (onDelta) => new PromptedReply(onDelta, prompt.tools.length > 0),
  });
}

function generationOf({ generation, reply }: Read, prompt: Prompt): Generation {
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
  /** Whether it has any prose, before its calls or after them. */
  hasWords = false;
  /** What was written from the first call on. */
  withheld = "";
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
    const wasOver = this.#isOver();
    if (kind === "late_think_end") {
      [this.text, this.calls, this.hasInventedResult] = ["", [], false];
      [this.hasWords, this.withheld] = [false, ""];
      this.#think(this.#written);
    } else if (kind === "reasoning") this.#think(text);
    else if (kind === "markup") this.#space = this.text && this.#space;
    else if (kind === "text" || !this.#hasTools) this.#say(text);
    else if (kind === "invented") this.hasInventedResult = true;
    else for (const call of calls) this.calls.push(call);
    this.hasWords ||= kind === "text" && /[\p{L}\p{N}]/u.test(text);
    if (this.#isOver() && kind !== "reasoning" && kind !== "markup")
      this.withheld += (wasOver || !this.text ? "" : this.#space) + text;
    this.#followsMarkup ||= kind === "markup" || kind === "late_think_end";
    this.#written += text;
  }

  end(): void {
    if (this.text && this.#space && !this.#followsMarkup && !this.#isOver()) this.#emit(this.#space);
  }

  /** Its calls were only examples, so all of it is the answer. */
  takeAsText(): void {
    [this.calls, this.hasInventedResult] = [[], false];
    this.#emit(this.withheld);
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
