import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Prompt, PromptMessage } from "../../core/define/model.ts";
import { FALLBACKS, type Fallback, type FallbackName, fallbackOf, type Plan } from "./fallbacks.ts";
import { withoutReasoning } from "./rewrites.ts";

/** A provider may gain the feature, or may have refused by mistake. Finding out costs a refused request. */
const REMEMBERED_MS = 3_600_000;
const SHARED = ["model", "tools", "output"] as const;

/**
 * The fallbacks that have worked for one model. Those for a conversation are recorded with the reply that first needed
 * them, so every worker knows them, and they end when a compaction takes that reply and the messages before it.
 */
export class FallbackCache {
  readonly #label: string;
  readonly #shared = new LRUCache<string, Plan>({ max: 1000, ttl: REMEMBERED_MS });

  constructor(label: string) {
    this.#label = label;
  }

  /** What a request for this prompt starts with. */
  recall(original: Prompt): { prompt: Prompt; plan: Plan } {
    const recordedOn = (message: PromptMessage): string[] =>
      (message.role === "assistant" && message.model === this.#label && message.fallbacks) || [];
    const stale = original.messages.findLastIndex((message) => recordedOn(message).includes("noEarlierReasoning"));
    const prompt = stale < 0 ? original : withoutReasoning(original, stale);
    const recorded = [...new Set(prompt.messages.flatMap(recordedOn))]
      .filter((name) => Object.hasOwn(FALLBACKS, name) && name !== "noEarlierReasoning")
      // The conversation was warned when it first needed them.
      .map((name): Fallback => ({ ...fallbackOf(name as FallbackName, prompt), alwaysWarns: undefined }));
    const shared = this.#shared.size > 0 ? SHARED.flatMap((scope) => this.#shared.get(keyOf(scope, prompt)) ?? []) : [];
    return { prompt, plan: [...shared, ...recorded] };
  }

  /** Returns the names to record with the reply. */
  learn(prompt: Prompt, learnt: Plan): string[] {
    const recorded: string[] = [];
    for (const fallback of learnt) {
      if (fallback.scope === "conversation" || fallback.scope === "earlier") recorded.push(fallback.name);
      else {
        const key = keyOf(fallback.scope, prompt);
        this.#shared.set(key, [
          ...(this.#shared.get(key) ?? []).filter(({ does }) => does !== fallback.does),
          fallback,
        ]);
      }
    }
    return recorded;
  }
}

function keyOf(scope: (typeof SHARED)[number], prompt: Prompt): string {
  if (scope === "model") return scope;
  return createHash("sha256")
    .update(JSON.stringify([scope, prompt[scope]]))
    .digest("hex");
}
