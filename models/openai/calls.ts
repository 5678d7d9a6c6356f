import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import type { ProposedCall } from "../../core/define/model.ts";
import { isJson } from "../replies.ts";
import { Arguments, isSameJson } from "./call-arguments.ts";

interface Call extends Pick<ProposedCall, "tool" | "providerId" | "opaque"> {
  /** That of its first delta. */
  index: number | undefined;
  input: Arguments;
}

/** Gathers calls from their deltas. Servers leave out the index, repeat it, and send empty or repeated ids. */
export class Calls {
  readonly #all: Call[] = [];
  readonly #byIndex = new Map<Json, Call>();

  get isEmpty(): boolean {
    return this.#all.length === 0;
  }

  add(delta: JsonObject): void {
    const { name, arguments: piece } = isJsonObject(delta.function) ? delta.function : {};
    const id = typeof delta.id === "string" ? delta.id : "";
    const index = typeof delta.index === "number" ? delta.index : undefined;
    const tool = typeof name === "string" ? name : "";
    const text = typeof piece === "string" ? piece : "";
    const isEmpty = !id && !tool && !text;

    let call = index === undefined ? this.#all.at(-1) : this.#byIndex.get(index);
    if (id && !tool && call?.providerId !== id) call = this.#all.findLast((other) => other.providerId === id) ?? call;
    if (isEmpty) call ??= this.#all.at(-1);
    else if (!call || startsAnother(call, { id, tool, text })) {
      call = { tool: "", index, input: new Arguments() };
      this.#all.push(call);
    }
    if (!call) return;
    if (index !== undefined && !isEmpty) this.#byIndex.set(index, call);

    call.tool ||= tool;
    call.input.add(text);
    if (id) call.providerId ??= id;
    if (isJsonObject(delta.extra_content)) call.opaque = { extra_content: delta.extra_content };
  }

  /** Each call once. Some servers send a call again after its pieces, and running both would repeat its effect. */
  finish(): ProposedCall[] {
    const calls: Call[] = [];
    for (const call of this.#all) {
      const original = calls.find((earlier) => isCopy(call, earlier));
      if (!original) calls.push(call);
      else if (call.opaque) original.opaque ??= call.opaque;
    }
    return calls.map(({ index: _, input, ...call }) => ({ type: "call", ...call, arguments: input.text }));
  }
}

/** Only a name can start a call. Some servers repeat the name with every piece, so it does not always. */
function startsAnother(open: Call, { id, tool, text }: Record<"id" | "tool" | "text", string>): boolean {
  if (!tool || !open.tool) return false;
  if (tool !== open.tool || (id && open.providerId && id !== open.providerId)) return true;
  if (open.input.pieces === 0) return !id && !text;
  if (text && open.input.growsInto(text)) return false;
  return (text.trimStart().startsWith("{") || (!id && !text)) && isJson(open.input.text);
}

function isCopy(call: Call, earlier: Call): boolean {
  const isEqual = (): boolean => isSameJson(call.input.text, earlier.input.text);
  if (!call.tool && !call.providerId) return isEqual();
  if (call.tool !== earlier.tool) return false;
  const isSameCall =
    call.providerId && earlier.providerId
      ? call.providerId === earlier.providerId
      : call.index !== undefined && call.index === earlier.index;
  if (!isSameCall) return false;
  if (earlier.providerId) return call.input.pieces === 0 || isEqual();
  // Gemini sends each call whole, with no id and under one index. There, an equal call is a second one.
  return earlier.input.pieces > 1 && call.input.pieces === 1 && isEqual();
}
