import type { GenerateContext, ProposedCall } from "../../core/define/model.ts";
import type { Segment } from "./parser/source.ts";
import type { Collector } from "./read-reply.ts";

/** A prompted model's reply. Its text ends at the first call: what follows was written without the result. */
export class PromptedReply implements Collector {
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
