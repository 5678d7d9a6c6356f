import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import type { ProposedCall } from "../../core/model.ts";

/** Gathers calls from their deltas. Servers leave out the index, repeat it, and send empty or repeated ids. */
export class Calls {
  readonly all: ProposedCall[] = [];
  readonly #byIndex = new Map<Json, ProposedCall>();

  add(delta: JsonObject): void {
    const { name, arguments: piece } = isJsonObject(delta.function) ? delta.function : {};
    const id = typeof delta.id === "string" ? delta.id : "";
    const tool = typeof name === "string" ? name : "";
    const text = typeof piece === "string" ? piece : piece === undefined || piece === null ? "" : JSON.stringify(piece);
    const isEmpty = !id && !tool && !text;

    let call = typeof delta.index === "number" ? this.#byIndex.get(delta.index) : this.all.at(-1);
    if (id && !tool && call?.providerId !== id) call = this.all.findLast((other) => other.providerId === id) ?? call;
    if (isEmpty) call ??= this.all.at(-1);
    else if (!call || startsAnother(call, { id, tool, text })) {
      call = { type: "call", tool: "", arguments: "" };
      this.all.push(call);
    }
    if (!call) return;
    if (typeof delta.index === "number" && !isEmpty) this.#byIndex.set(delta.index, call);

    call.tool ||= tool;
    call.arguments += text;
    if (id) call.providerId ??= id;
    if (isJsonObject(delta.extra_content)) call.opaque = { extra_content: delta.extra_content };
  }
}

/** Only a name can start a call. Some servers repeat the name with every piece, so it does not always. */
function startsAnother(open: ProposedCall, { id, tool, text }: Record<"id" | "tool" | "text", string>): boolean {
  if (!tool || !open.tool) return false;
  if (tool !== open.tool || (id && open.providerId && id !== open.providerId)) return true;
  if (!open.arguments) return !id && !text;
  return (text.trimStart().startsWith("{") || (!id && !text)) && isComplete(open.arguments);
}

function isComplete(json: string): boolean {
  try {
    JSON.parse(json);
    return true;
  } catch {
    return false;
  }
}
