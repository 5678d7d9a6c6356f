import type { GenerateContext } from "../../core/define/model.ts";

const [OPEN, CLOSE] = ["<think>", "</think>"];

/** Splits off a `<think>` block that opens the text, as servers with no reasoning parser leave it. */
export class InlineReasoning {
  #state: "start" | "reasoning" | "after" | "text" = "start";
  /** What may yet turn out to be a tag. */
  #held = "";
  readonly #emit: GenerateContext["onDelta"];

  constructor(emit: GenerateContext["onDelta"]) {
    this.#emit = emit;
  }

  add(piece: string): void {
    this.#held += piece;
    if (this.#state === "start") {
      const start = this.#held.trimStart();
      if (start.length < OPEN.length && OPEN.startsWith(start)) return;
      this.#state = start.startsWith(OPEN) ? "reasoning" : "text";
      if (this.#state === "reasoning") this.#held = start.slice(OPEN.length);
    }
    if (this.#state === "reasoning") {
      const end = this.#held.indexOf(CLOSE);
      const tag = this.#held.lastIndexOf("<");
      const mayClose = tag >= 0 && CLOSE.startsWith(this.#held.slice(tag));
      this.#release("reasoning", end >= 0 ? end : mayClose ? tag : this.#held.length);
      if (end < 0) return;
      this.#held = this.#held.slice(CLOSE.length);
      this.#state = "after";
    }
    if (this.#state === "after") this.#held = this.#held.trimStart();
    if (this.#held) this.#state = "text";
    this.#release("text", this.#held.length);
  }

  end(): void {
    this.#release(this.#state === "reasoning" ? "reasoning" : "text", this.#held.length);
  }

  #release(kind: "text" | "reasoning", length: number): void {
    if (length > 0) this.#emit(kind, this.#held.slice(0, length));
    this.#held = this.#held.slice(length);
  }
}
