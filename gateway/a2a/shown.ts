import { LRUCache } from "lru-cache";
import { hashOf } from "../../core/base/hash.ts";
import type { Task } from "../tasks/task.ts";

const REMEMBERED = 100_000;
const NONE = "";

/**
 * Which request this gateway last showed as each task's status. A reply such as "approve" names no request, and the
 * turn may have opened another since its sender looked.
 */
export class ShownRequests {
  /** By task, and by each reply to a task. */
  readonly #requestIds = new LRUCache<string, string>({ maxSize: REMEMBERED, sizeCalculation: () => 1 });

  note(task: Task, requestId: string | undefined): void {
    const key = keyOf(task);
    this.#requestIds.set(key, requestId ?? this.#requestIds.get(key) ?? NONE);
  }

  /** Whether a reply that names no request is about this one. A repeat means what its first copy meant. */
  isMeant(task: Task, { replyId, requestId }: { replyId: string; requestId: string }): boolean {
    const key = keyOf(task, replyId);
    const meant = this.#requestIds.get(key) ?? this.#requestIds.get(keyOf(task)) ?? NONE;
    this.#requestIds.set(key, meant);
    return meant === requestId;
  }
}

function keyOf({ workflowId, id }: Task, replyId = ""): string {
  return hashOf(workflowId, id, replyId);
}
