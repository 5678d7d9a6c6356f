import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import type { ProposedCall } from "../../core/model.ts";
import { isComplete, isSameJson, withoutCopies } from "./call-arguments.ts";

/** Gathers calls from their deltas. Servers leave out the index, repeat it, and send empty or repeated ids. */
export class Calls {
  readonly #all: ProposedCall[] = [];
  readonly #byIndex = new Map<Json, ProposedCall>();
  readonly #firstIndex = new Map<ProposedCall, number | undefined>();

  add(delta: JsonObject): void {
    const { name, arguments: piece } = isJsonObject(delta.function) ? delta.function : {};
    const id = typeof delta.id === "string" ? delta.id : "";
    const index = typeof delta.index === "number" ? delta.index : undefined;
    const tool = typeof name === "string" ? name : "";
    const text = typeof piece === "string" ? piece : piece === undefined || piece === null ? "" : JSON.stringify(piece);
    const isEmpty = !id && !tool && !text;

    let call = index === undefined ? this.#all.at(-1) : this.#byIndex.get(index);
    if (id && !tool && call?.providerId !== id) call = this.#all.findLast((other) => other.providerId === id) ?? call;
    if (isEmpty) call ??= this.#all.at(-1);
    else if (!call || startsAnother(call, { id, tool, text })) {
      call = { type: "call", tool: "", arguments: "" };
      this.#all.push(call);
      this.#firstIndex.set(call, index);
    }
    if (!call) return;
    if (index !== undefined && !isEmpty) this.#byIndex.set(index, call);

    call.tool ||= tool;
    call.arguments += text;
    if (id) call.providerId ??= id;
    if (isJsonObject(delta.extra_content)) call.opaque = { extra_content: delta.extra_content };
  }

  /** Each call once. Some servers send a call again after its pieces, and running both would repeat its effect. */
  finish(): ProposedCall[] {
    const calls: ProposedCall[] = [];
    for (const call of this.#all) {
      call.arguments = withoutCopies(call.arguments);
      const original = calls.find((earlier) => this.#isCopy(call, earlier));
      if (!original) calls.push(call);
      else if (call.opaque) original.opaque ??= call.opaque;
    }
    return calls;
  }

  /** Without an id, nothing shows that an equal call is a copy: Gemini sends all calls with none, under one index. */
  #isCopy(call: ProposedCall, earlier: ProposedCall): boolean {
    if (!earlier.providerId || call.tool !== earlier.tool) return false;
    const index = this.#firstIndex.get(call);
    const isSameCall = call.providerId
      ? call.providerId === earlier.providerId
      : index !== undefined && index === this.#firstIndex.get(earlier);
    return isSameCall && isSameJson(call.arguments, earlier.arguments);
  }
}

/** Only a name can start a call. Some servers repeat the name with every piece, so it does not always. */
function startsAnother(open: ProposedCall, { id, tool, text }: Record<"id" | "tool" | "text", string>): boolean {
  if (!tool || !open.tool) return false;
  if (tool !== open.tool || (id && open.providerId && id !== open.providerId)) return true;
  if (!open.arguments) return !id && !text;
  return (text.trimStart().startsWith("{") || (!id && !text)) && isComplete(withoutCopies(open.arguments));
}
