import { LRUCache } from "lru-cache";
import { causeOf } from "../../core/base/text.ts";
import type { WorkflowEvent } from "../../core/wire/telemetry.ts";
import type { Run } from "../../workers/sdk/history.ts";
import type { TaskEnds } from "./task-ends.ts";

/** Long enough for a task to be recorded, and for a quick run's tasks to share one read. */
const HOLD_MS = 500;
/** About two minutes, with the pauses growing. */
const READS = 20;
const MOST_RUNS = 10_000;

/** Tasks that have been counted. Workers in one process share an identity, so they share this too. */
const counted = new LRUCache<string, true>({ max: 20_000 });

interface Held extends Run {
  /** By the id of the event that started their task. */
  tasks: Map<number, WorkflowEvent[]>;
  reads: number;
  timer?: NodeJS.Timeout;
  reading?: Promise<void>;
}

export interface HeldFactsOptions {
  /** For each task that has ended, whether it was this worker that completed it. */
  readEnds(run: Run, tasks: number[]): Promise<TaskEnds>;
  emit(workflowId: string, fact: WorkflowEvent): void;
  warn(message: string): void;
}

/**
 * A sink is called before its workflow task is recorded. The task can still fail or time out and be run again, here or
 * on another worker. So facts wait here until the history says that this worker completed their task.
 */
export class HeldFacts {
  readonly #runs = new Map<string, Held>();
  readonly #options: HeldFactsOptions;
  #isClosed = false;

  constructor(options: HeldFactsOptions) {
    this.#options = options;
  }

  add({ workflowId, runId }: Run, task: number, fact: WorkflowEvent): void {
    const held: Held = this.#runs.get(runId) ?? { workflowId, runId, tasks: new Map(), reads: 0 };
    if (this.#runs.size >= MOST_RUNS && !this.#runs.has(runId)) {
      this.#drop(held, "Too many runs wait.");
      return;
    }
    this.#runs.set(runId, held);
    // A task that fails twice is run again under the same id, and may not get as far.
    const earlier = held.tasks.get(task)?.filter(({ seq }) => seq < fact.seq) ?? [];
    held.tasks.set(task, [...earlier, fact]);
    this.#plan(held);
  }

  /** Call it once the worker has drained, while its connection is open. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const last = async (held: Held): Promise<void> => {
      clearTimeout(held.timer);
      await held.reading;
      if (held.tasks.size > 0) await this.#settle(held);
    };
    await Promise.all([...this.#runs.values()].map(last));
  }

  #plan(held: Held): void {
    if (held.timer || this.#isClosed) return;
    const read = (): void => {
      held.reading = this.#settle(held).then(() => {
        held.timer = undefined;
        if (held.tasks.size > 0) this.#plan(held);
        else this.#runs.delete(held.runId);
      });
    };
    held.timer = setTimeout(read, HOLD_MS * (held.reads + 1)).unref();
  }

  async #settle(held: Held): Promise<void> {
    const isLast = ++held.reads >= READS || this.#isClosed;
    const ends = await this.#options.readEnds(held, [...held.tasks.keys()]).catch((error: unknown): TaskEnds => {
      if (isLast) this.#drop(held, causeOf(error));
      return new Map();
    });
    for (const [task, isOurs] of [...ends].sort(([a], [b]) => a - b)) {
      const key = `${held.runId} ${task}`;
      if (isOurs && !counted.has(key)) {
        counted.set(key, true);
        for (const fact of held.tasks.get(task) ?? []) this.#options.emit(held.workflowId, fact);
      }
      held.tasks.delete(task);
      held.reads = 0;
    }
    // What is left then is of a task whose end Temporal never stored.
    if (held.reads >= READS) held.tasks.clear();
  }

  #drop({ workflowId }: Run, cause: string): void {
    this.#options.warn(`Some telemetry of ${workflowId} is dropped, since its history could not be read: ${cause}`);
  }
}
