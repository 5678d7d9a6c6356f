import { PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { isGrpcServiceError, ServiceError } from "@temporalio/client";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { type History, historiesOf } from "../support/history.ts";
import type { Arena } from "./arena.ts";

const TRY_MS = 20_000;

/** Gathers histories as their workflows close, and replays them meanwhile. A worker replays only what it takes over. */
export class Histories {
  /** Each workflow's runs, by its id. */
  readonly all = new Map<string, History[]>();
  readonly #arena: Arena;
  readonly #unplayed = new PassThrough({ objectMode: true });
  readonly #failures: Promise<string[]>;

  constructor(arena: Arena, codePath: string) {
    this.#arena = arena;
    this.#failures = this.#replay(codePath).catch((error) => [String(error)]);
  }

  /** Waits for a workflow and all its descendants to close, the audit's couriers among them, and returns their ids. */
  async gather(workflowId: string): Promise<string[]> {
    const runs = await this.#onceClosed(workflowId);
    this.all.set(workflowId, runs);
    for (const history of runs) this.#unplayed.write({ workflowId, history });
    const descendants = await Promise.all(childrenIn(runs).map((child) => this.gather(child)));
    return [workflowId, ...descendants.flat()];
  }

  /** Takes what there is of a workflow that never closed, and of its descendants. */
  async glance(workflowId: string): Promise<void> {
    const runs = await this.#fetch(workflowId).catch(() => []);
    this.all.set(workflowId, runs);
    await Promise.all(childrenIn(runs).map((child) => this.glance(child)));
  }

  replayFailures(): Promise<string[]> {
    this.#unplayed.end();
    return this.#failures;
  }

  async #onceClosed(workflowId: string): Promise<History[]> {
    const { temporal, signal } = this.#arena;
    for (; ; await delay(1000, undefined, { signal })) {
      try {
        const describe = () => temporal.workflow.getHandle(workflowId).describe();
        const { status } = await temporal.withDeadline(Date.now() + TRY_MS, describe);
        if (status.name === "RUNNING" || status.name === "CONTINUED_AS_NEW") continue;
        const runs = await this.#fetch(workflowId);
        signal.throwIfAborted();
        return runs;
      } catch (error) {
        // Temporal may be down.
        if (!(error instanceof ServiceError || isGrpcServiceError(error))) throw error;
      }
    }
  }

  #fetch(workflowId: string): Promise<History[]> {
    const { temporal } = this.#arena;
    return temporal.withDeadline(Date.now() + TRY_MS, () => historiesOf(temporal, workflowId));
  }

  async #replay(codePath: string): Promise<string[]> {
    if (!Runtime._instance) Runtime.install({ logger: new DefaultLogger("ERROR", () => {}) });
    const sinks = { outlastContext: { seed: { fn() {} }, append: { fn() {} } }, outlastFacts: { report: { fn() {} } } };
    const failures: string[] = [];
    const results = Worker.runReplayHistories({ workflowBundle: { codePath }, sinks }, this.#unplayed);
    for await (const { workflowId, runId, error } of results) {
      this.#arena.count("histories replayed");
      if (error) failures.push(`${workflowId}: run ${runId}: ${error.message}`);
    }
    return failures;
  }
}

function childrenIn(runs: History[]): string[] {
  const events = runs.flatMap(({ events }) => events ?? []);
  const started = events.flatMap((event) => event.childWorkflowExecutionStartedEventAttributes ?? []);
  return [...new Set(started.map(({ workflowExecution }) => workflowExecution!.workflowId!))];
}
