import { LRUCache } from "lru-cache";
import { hashText } from "../core/base/hash.ts";
import type { CallPart, Generation, PromptTool } from "../core/define/model.ts";

const LEGAL_NAME = /^[\w-]{1,64}$/;
const LEGAL_ID = /^[\w.:-]{1,64}$/;
const SHORT_ID = /^[a-zA-Z0-9]{9}$/;

// Every request names the whole history again.
const digests = new LRUCache<string, string>({ max: 20_000, memoMethod: (text) => hashText(text).slice(0, 9) });

/** A name that every provider accepts. It depends on nothing but `name`, so it is the same in every request. */
export function wireName(name: string): string {
  if (LEGAL_NAME.test(name)) return name;
  return `${name.slice(0, 54).replace(/[^\w-]/g, "_")}_${digests.memo(name)}`;
}

/** Gives a reply's calls their tools' real names. A name that is no tool's stays as it is. */
export function withToolNames(parts: Generation["parts"], tools: PromptTool[]): Generation["parts"] {
  const realName = (name: string): string => tools.find((tool) => wireName(tool.name) === name)?.name ?? name;
  return parts.map((part) => (part.type === "call" ? { ...part, tool: realName(part.tool) } : part));
}

/** The call ids of one request. Each depends only on the calls before it, so a longer history keeps its prefix. */
export class WireIds {
  readonly #byOurs = new Map<string, string>();
  readonly #taken = new Set<string>();
  readonly #short: boolean;

  constructor(short: boolean) {
    this.#short = short;
  }

  /** A model gets its own ids back where they are usable, because some (Kimi) rely on their format. */
  forCall(call: CallPart, isOwn: boolean): string {
    const ours = this.#short ? digests.memo(call.id) : call.id;
    const theirs = isOwn ? (call.providerId ?? "") : "";
    let id = (this.#short ? SHORT_ID : LEGAL_ID).test(theirs) && !this.#taken.has(theirs) ? theirs : ours;
    while (this.#taken.has(id)) id = digests.memo(id);
    this.#taken.add(id);
    this.#byOurs.set(call.id, id);
    return id;
  }

  forResult(callId: string): string {
    return this.#byOurs.get(callId) ?? callId;
  }
}
