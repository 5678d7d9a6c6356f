import type { AuditRecord } from "../../core/wire/audit.ts";

export type UnfinishedCall = Pick<AuditRecord, "conversation" | "callId" | "tool" | "at">;

/** Finds the `once` calls that began, and whose end no record gives. Records may come in any order. */
export class UnfinishedCalls {
  readonly #intents = new Map<string, UnfinishedCall>();
  readonly #ended = new Set<string>();

  add({ kind, status, namespace, conversation, callId, tool, at }: AuditRecord): void {
    const call = JSON.stringify([namespace, conversation, callId, tool]);
    if (kind === "call" || kind === "late" || status === "settled") {
      this.#ended.add(call);
      this.#intents.delete(call);
    } else if (kind === "intent" && !this.#ended.has(call)) this.#intents.set(call, { conversation, callId, tool, at });
  }

  list(): UnfinishedCall[] {
    return [...this.#intents.values()].sort((a, b) => a.at.localeCompare(b.at));
  }
}
