import { LRUCache } from "lru-cache";
import { hashOf } from "../../core/base/hash.ts";
import type { RunInput } from "./protocol.ts";

const REMEMBERED = 100_000;

/**
 * What this gateway has seen of AG-UI runs. A client that regenerates and one that has lost its connection send the same
 * request, with a new run id. Only the first was shown the answer. A client that keeps no `Receipt` is known only from here.
 */
export class PastRuns {
  readonly #seen = new LRUCache<string, true>({ max: REMEMBERED });

  /** Records that the run's message is in the conversation. */
  noteTaken(workflowId: string, input: RunInput): void {
    this.#seen.set(keyOf(workflowId, input), true);
  }

  isRepeat(workflowId: string, input: RunInput): boolean {
    return this.#seen.has(keyOf(workflowId, input));
  }

  /** Records that a client has been sent a turn up to its end. */
  noteShown(workflowId: string, end: { cursor: string }): void {
    this.#seen.set(hashOf(workflowId, end.cursor), true);
  }

  wasShown(workflowId: string, end: { cursor: string }): boolean {
    return this.#seen.has(hashOf(workflowId, end.cursor));
  }
}

/** Some clients use one run id for all their runs. */
function keyOf(workflowId: string, { runId, messages }: RunInput): string {
  const last = messages.at(-1);
  return hashOf(workflowId, runId, last?.id, last?.content);
}
