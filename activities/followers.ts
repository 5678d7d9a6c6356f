import { LRUCache } from "lru-cache";
import { LEASE_MS } from "../core/wire/followers.ts";
import type { ModelTask } from "../core/wire/model.ts";
import { currentRun, queryRun } from "./workflow.ts";

const RUNS = 10_000;

/** What this worker knows of who follows which turn. A follower tells only the worker that runs the workflow. */
export class Followers {
  /** Each run's followed turn, until its lease ends. */
  readonly #turns = new LRUCache<string, string>({ max: RUNS, ttl: LEASE_MS });
  /** The last entry that each run wrote on this worker, replays aside. */
  readonly #written = new LRUCache<string, number>({ max: RUNS });

  noteFollower(runId: string, turn: string, ms = LEASE_MS): void {
    this.#turns.set(runId, turn, { ttl: ms });
  }

  noteEntry(runId: string, seq: number): void {
    this.#written.set(runId, seq);
  }

  has({ turn }: ModelTask): boolean {
    return this.#turns.get(currentRun().runId) === turn;
  }

  /** Whether this worker ran the workflow task that scheduled `task`, and so gets the run's queries. */
  isScheduledHere({ at }: ModelTask): boolean {
    return (this.#written.get(currentRun().runId) ?? 0) >= at.seq;
  }

  /** Asks the workflow, which costs an Action. It never rejects. */
  async ask({ turn }: ModelTask): Promise<void> {
    const ms = await queryRun("followed", { turn }).catch(() => 0);
    if (ms > 0) this.noteFollower(currentRun().runId, turn, ms);
  }
}
