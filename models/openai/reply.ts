import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import type { GenerateContext, Generation } from "../../core/model.ts";
import { Calls } from "./calls.ts";
import { InlineReasoning } from "./inline-reasoning.ts";

/** Gathers the chunks of one reply, trusting the type of no field. */
export class Reply {
  finishReason: string | undefined;
  usage: JsonObject | undefined;
  refusal = "";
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
    if (isJsonObject(chunk.usage)) this.usage = chunk.usage;
    const [choice] = objectsIn(chunk.choices);
    if (!choice) return;
    this.finishReason = textOf(choice.finish_reason) || this.finishReason;
    const delta = choice.delta ?? choice.message;
    if (!isJsonObject(delta)) return;

    // A server that is changing names sends the same text under both.
    const field = ["reasoning_content", "reasoning"].find((name) => textOf(delta[name]));
    if (field) this.#write("reasoning", textOf(delta[field]));
    this.#field ??= field;
    for (const detail of objectsIn(delta.reasoning_details)) this.#addDetail(detail);

    this.#content.add(textOf(delta.content));
    for (const part of objectsIn(delta.content)) this.#content.add(textOf(part.text));
    this.refusal += textOf(delta.refusal);
    for (const [position, call] of objectsIn(delta.tool_calls).entries()) {
      this.#calls.add(choice.delta ? call : { ...call, index: position });
    }
  }

  finish(): Generation["parts"] {
    this.#content.end();
    const { text, reasoning } = this.#written;
    const parts: Generation["parts"] = [];
    const thought = { type: "reasoning", text: reasoning } as const;
    if (this.#details.length > 0) parts.push({ ...thought, opaque: { details: this.#details } });
    else if (reasoning) parts.push(this.#field ? { ...thought, opaque: { field: this.#field } } : thought);
    if (text) parts.push({ type: "text", text });
    return [...parts, ...this.#calls.finish()];
  }

  #write(kind: "text" | "reasoning", text: string): void {
    this.#written[kind] += text;
    this.#context.onDelta(kind, text);
  }

  /** OpenRouter streams a signed block in pieces, and needs it back whole. */
  #addDetail(detail: JsonObject): void {
    const last = this.#details.at(-1);
    const key = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" ? "summary" : undefined;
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

function textOf(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}
