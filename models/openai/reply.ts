import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import type { GenerateContext, Generation } from "../../core/define/model.ts";
import type { Usage } from "../../core/journal/usage.ts";
import { Calls } from "./calls.ts";
import type { Closing } from "./chunks.ts";
import { InlineReasoning } from "./inline-reasoning.ts";
import { usageIn } from "./usage.ts";

/** Gathers the chunks of one reply, trusting the type of no field. */
export class Reply {
  finishReason: string | undefined;
  usage: Usage | undefined;
  refusal = "";
  /** Whether the response shows that nothing is missing from it, whatever its finish reason means. */
  isWhole = false;
  /** Whether a finish reason or the final usage has come, with no content after it. */
  #isWrappedUp = false;
  #hasDeltas = false;
  /** The reply as a whole, which some servers send beside its deltas or after them. */
  #recap: JsonObject | undefined;
  readonly #written = { text: "", reasoning: "" };
  /** Where the server put its reasoning, which is where it expects it back. */
  #field: string | undefined;
  readonly #details: JsonObject[] = [];
  readonly #calls = new Calls();
  readonly #content = new InlineReasoning((kind, text) => this.#write(kind, text));
  readonly #context: GenerateContext;

  constructor(context: GenerateContext) {
    this.#context = context;
  }

  add(chunk: JsonObject): void {
    const [choice] = objectsIn(chunk.choices);
    const [delta, message] = [choice?.delta, choice?.message].map((each) => (isJsonObject(each) ? each : undefined));
    this.#hasDeltas ||= delta !== undefined;
    if (this.#hasDeltas) this.#recap = message ?? this.#recap;
    const piece = (this.#hasDeltas ? delta : message) ?? {};
    this.#addPiece(piece, this.#hasDeltas);

    // Some servers write the lack of a reason as a string.
    const reason = textOf(choice?.finish_reason).replace(/^(null|none)$/i, "");
    const usage = usageIn(chunk, choice);
    const hasContent = ["content", "reasoning", "reasoning_content", "tool_calls"].some((key) => isFilled(piece[key]));
    // Usage that comes again with each piece is a running count, and no sign of the end.
    if (reason || (usage && !(hasContent && this.usage))) this.#isWrappedUp = true;
    else if (hasContent) this.#isWrappedUp = false;
    this.finishReason = reason || this.finishReason;
    this.usage = usage ?? this.usage;
  }

  /** `[DONE]` alone proves nothing: a gateway sends it after its upstream has broken off too. */
  close(how: Closing): void {
    this.isWhole = how === "body" || (this.#isWrappedUp && (how === "done" || this.finishReason !== undefined));
  }

  finish(): Generation["parts"] {
    const { content = null, tool_calls = null } = this.#recap ?? {};
    if (!this.#written.text) this.#addPiece({ content }, false);
    if (this.#calls.isEmpty) this.#addPiece({ tool_calls }, false);
    this.#content.end();
    const { text, reasoning } = this.#written;
    const parts: Generation["parts"] = [];
    const thought = { type: "reasoning", text: reasoning } as const;
    if (this.#details.length > 0) parts.push({ ...thought, opaque: { details: this.#details } });
    else if (reasoning) parts.push(this.#field ? { ...thought, opaque: { field: this.#field } } : thought);
    if (text) parts.push({ type: "text", text });
    return [...parts, ...this.#calls.finish()];
  }

  #addPiece(piece: JsonObject, isDelta: boolean): void {
    // A server that is changing names sends the same text under both.
    const field = ["reasoning_content", "reasoning"].find((name) => textOf(piece[name]));
    if (field) this.#write("reasoning", textOf(piece[field]));
    this.#field ??= field;
    for (const detail of objectsIn(piece.reasoning_details)) this.#addDetail(detail);

    this.#content.add(textOf(piece.content));
    for (const { type, text, thinking } of objectsIn(piece.content)) {
      // Mistral's reasoning is a part of the content, with parts of its own.
      const thoughts = [thinking, text, ...objectsIn(thinking).map((part) => part.text)];
      if (type === "thinking" || type === "reasoning") this.#write("reasoning", thoughts.map(textOf).join(""));
      else this.#content.add(textOf(text));
    }
    this.refusal += textOf(piece.refusal);
    for (const [position, call] of objectsIn(piece.tool_calls).entries()) {
      this.#calls.add(isDelta ? call : { ...call, index: position });
    }
  }

  #write(kind: "text" | "reasoning", text: string): void {
    this.#written[kind] += text;
    this.#context.onDelta(kind, text);
  }

  /** OpenRouter streams a signed block in pieces, and needs it back whole. */
  #addDetail(detail: JsonObject): void {
    const last = this.#details.at(-1);
    const key = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" ? "summary" : undefined;
    if (key && !this.#field) this.#write("reasoning", textOf(detail[key]));
    if (!key || !last || last.type !== detail.type || last.index !== detail.index || last.signature) {
      this.#details.push(detail);
      return;
    }
    const joined = textOf(last[key]) + textOf(detail[key]);
    Object.assign(last, Object.fromEntries(Object.entries(detail).filter(([, value]) => value)), { [key]: joined });
  }
}

function objectsIn(value: Json | undefined): JsonObject[] {
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

function isFilled(value: Json | undefined): boolean {
  return textOf(value) !== "" || objectsIn(value).length > 0;
}

function textOf(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}
