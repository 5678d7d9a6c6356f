// Finds whom a question on an open connection is for. The protocol does not say, and calls share a connection.
import { EventEmitter, once } from "node:events";
import { resultBy } from "../../../core/base/abort.ts";
import type { Json } from "../../../core/base/json.ts";
import type { ElicitReply } from "../../../core/wire/paused.ts";

/** How long a question waits for its conversation's other calls to end, and so to show that it is not theirs. */
const SETTLE_MS = 1000;
const KEPT_TASKS = 100;
const CANCEL = { action: "cancel" } as const;

export interface RunningCall {
  /** Its idempotency key, by which a question that came on its own HTTP stream names it. */
  tag: string;
  workflowId: string;
  ask(params: Json, withdrawn: AbortSignal): Promise<ElicitReply>;
  stopClock(): (() => void) | undefined;
}

export class OpenQuestions {
  /** Each with the signal of its end. */
  readonly #running = new Map<RunningCall, AbortController>();
  readonly #asking = new Set<RunningCall>();
  /** The questions of each task, by the JSON of their request's id. */
  readonly #ofTasks = new Map<string, Record<string, Json>>();
  readonly #events = new EventEmitter().setMaxListeners(0);
  #unplaced = 0;

  async during<T>(call: RunningCall, work: () => Promise<T>): Promise<T> {
    const life = new AbortController();
    this.#running.set(call, life);
    try {
      return await work();
    } finally {
      this.#running.delete(call);
      life.abort();
      this.#events.emit("change");
    }
  }

  /** Puts a question to the user of the call that asks it. It is never put to a conversation that may not have asked. */
  async ask(params: Json, tag: Json | undefined, withdrawn: AbortSignal): Promise<ElicitReply> {
    const all = [...this.#running.keys()];
    const [tagged, silent] = [all.filter((call) => call.tag === tag), all.filter((call) => !this.#asking.has(call))];
    const suspects = tag !== undefined ? tagged : silent.length > 0 ? silent : all;
    for (;;) {
      const left = await this.#narrow(suspects, withdrawn);
      const call = left.find((each) => !this.#asking.has(each)) ?? left[0];
      const life = call && this.#running.get(call);
      if (!call || !life || withdrawn.aborted) return CANCEL;
      const clocks = left.map((each) => each.stopClock());
      this.#asking.add(call);
      const reply = await call.ask(params, AbortSignal.any([withdrawn, life.signal]));
      this.#asking.delete(call);
      for (const start of clocks) start?.();
      // A call that has ended meanwhile was not the one that asked.
      if (reply.action !== "cancel" || !life.signal.aborted) return reply;
    }
  }

  /** Keeps a task's question for the attempt that follows the task. */
  keep(taskId: string, requestId: Json, params: Json): void {
    this.#ofTasks.set(taskId, { ...this.#ofTasks.get(taskId), [JSON.stringify(requestId)]: params });
    if (this.#ofTasks.size > KEPT_TASKS) this.#ofTasks.delete(this.#ofTasks.keys().next().value as string);
    this.#events.emit("change");
  }

  /** Waits until the task has questions, and takes them. It gives none if `signal` aborts first. */
  async take(taskId: string, signal: AbortSignal): Promise<Record<string, Json>> {
    while (!this.#ofTasks.has(taskId) && !signal.aborted) await this.#change(signal);
    const kept = this.#ofTasks.get(taskId) ?? {};
    this.#ofTasks.delete(taskId);
    return kept;
  }

  /** The suspects that still run, once they are all of one conversation. None, if that can never be. */
  async #narrow(suspects: RunningCall[], withdrawn: AbortSignal): Promise<RunningCall[]> {
    const settledAt = Date.now() + SETTLE_MS;
    this.#unplaced += 1;
    try {
      while (!withdrawn.aborted) {
        const left = suspects.filter((call) => this.#running.has(call));
        const isOneChat = new Set(left.map(({ workflowId }) => workflowId)).size <= 1;
        if (isOneChat && (left.length <= this.#unplaced || Date.now() >= settledAt)) return left;
        // Each of them waits for an answer, so none would end.
        if (left.length <= this.#unplaced) return [];
        await (isOneChat ? resultBy(settledAt, () => this.#change(withdrawn)) : this.#change(withdrawn));
      }
      return [];
    } finally {
      this.#unplaced -= 1;
    }
  }

  #change(signal: AbortSignal): Promise<unknown> {
    return once(this.#events, "change", { signal }).catch(() => {});
  }
}
