import { PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import type { Payload } from "@temporalio/common";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { type History, historiesOf, taskFailures, textOf } from "../support/history.ts";
import type { Arena } from "./arena.ts";
import { askTemporal, TRY_MS } from "./persist.ts";

/** The name in a reference to a payload in storage. */
const STORAGE_DRIVER = "OUTLAST_STORAGE";
/** Every call's arguments and every answer have one of these. */
const CLEAR_TEXT = /"fate\\?":|Finished c\d/;

/** Gathers histories as their workflows close, and replays them meanwhile. A worker replays only what it takes over. */
export class Histories {
  /** Each workflow's runs, by its id. */
  readonly all = new Map<string, History[]>();
  readonly #arena: Arena;
  readonly #unplayed = new PassThrough({ objectMode: true });
  /** Those that read from storage, which a fault may take away in the middle of a replay. */
  readonly #playedLast: object[] = [];
  readonly #failures: Promise<string[]>;

  constructor(arena: Arena, codePath: string) {
    this.#arena = arena;
    this.#failures = this.#replay(codePath).catch((error) => [String(error)]);
  }

  /**
   * Waits for a workflow and all its descendants to close, the audit's couriers among them, and returns their ids.
   * With `isAtRest`, the workflow itself may stay open.
   */
  async gather(workflowId: string, isAtRest?: (history: History) => boolean): Promise<string[]> {
    const runs = await this.#onceOver(workflowId, isAtRest);
    this.all.set(workflowId, runs);
    for (const history of runs) {
      if (textOf([history]).includes(STORAGE_DRIVER)) this.#playedLast.push({ workflowId, history });
      else this.#unplayed.write({ workflowId, history });
    }
    const descendants = await Promise.all(childrenIn(runs).map((child) => this.gather(child)));
    return [workflowId, ...descendants.flat()];
  }

  /** Takes what there is of a workflow that never closed, and of its descendants, and returns their ids. */
  async glance(workflowId: string): Promise<string[]> {
    const { temporal } = this.#arena;
    const runs = await temporal
      .withDeadline(Date.now() + TRY_MS, () => historiesOf(temporal, workflowId))
      .catch(() => []);
    this.all.set(workflowId, runs);
    const descendants = await Promise.all(childrenIn(runs).map((child) => this.glance(child)));
    return [workflowId, ...descendants.flat()];
  }

  replayFailures(): Promise<string[]> {
    this.#arena.count("histories with a large payload in S3", this.#playedLast.length);
    for (const each of this.#playedLast) this.#unplayed.write(each);
    this.#unplayed.end();
    return this.#failures;
  }

  /** What any workflow's history must not have: a task that failed in its code, or clear text under encryption. */
  async *breaches(): AsyncIterable<string> {
    const { lastRelease, encrypts, count } = this.#arena;
    // A worker of the last release fails a task that it cannot run, which leaves that task to a new worker.
    const isOld = ({ workflowTaskFailedEventAttributes: failed }: NonNullable<History["events"]>[number]) =>
      lastRelease?.pids.some((pid) => failed?.identity?.startsWith(`${pid}@`));
    for (const [workflowId, runs] of this.all) {
      const events = runs.flatMap(({ events }) => events ?? []);
      count("tasks that the last release failed", taskFailures([{ events: events.filter(isOld) }]).length);
      for (const event of events.filter((each) => !isOld(each))) {
        const [shown] = taskFailures([{ events: [event] }]);
        if (shown === undefined) continue;
        const hidden = event.workflowTaskFailedEventAttributes?.failure?.encodedAttributes;
        const failure = hidden ? JSON.parse(await decode(this.#arena, { payloads: [hidden] })).message : shown;
        // Failing its task is how a workflow waits for storage.
        if (failure.startsWith(`Storage driver '${STORAGE_DRIVER}' failed`)) count("tasks that waited for storage");
        else yield `no workflow task fails: ${workflowId}: ${failure}`;
      }
      const isClear = CLEAR_TEXT.test(textOf(runs));
      if (encrypts && isClear) yield `no history has clear text: ${workflowId}`;
      if (encrypts || isClear) count(`workflows that were ${encrypts ? "encrypted" : "in clear text"}`);
    }
  }

  async #onceOver(workflowId: string, isAtRest?: (history: History) => boolean): Promise<History[]> {
    const { temporal, signal } = this.#arena;
    for (; ; await delay(500, undefined, { signal })) {
      const { status } = await askTemporal(this.#arena, () => temporal.workflow.getHandle(workflowId).describe());
      const isOpen = status.name === "RUNNING" || status.name === "CONTINUED_AS_NEW";
      if (isOpen && !isAtRest) continue;
      const runs = await askTemporal(this.#arena, () => historiesOf(temporal, workflowId));
      signal.throwIfAborted();
      if (!isOpen || isAtRest?.(runs.at(-1)!)) return runs;
    }
  }

  async #replay(codePath: string): Promise<string[]> {
    if (!Runtime._instance) Runtime.install({ logger: new DefaultLogger("ERROR", () => {}) });
    const sinks = {
      outlastContext: { seed: { fn() {} }, append: { fn() {} } },
      outlastTelemetry: { report: { fn() {} } },
    };
    const failures: string[] = [];
    const { dataConverter } = this.#arena.temporal.options;
    const results = Worker.runReplayHistories({ workflowBundle: { codePath }, sinks, dataConverter }, this.#unplayed);
    for await (const { workflowId, runId, error } of results) {
      this.#arena.count("histories replayed");
      if (error) failures.push(`${workflowId}: run ${runId}: ${error.message}`);
    }
    return failures;
  }
}

/** The text of the first of these payloads, decrypted if need be. */
export async function decode({ temporal }: Arena, given: { payloads?: Payload[] | null } | null | undefined) {
  const [codec] = temporal.options.loadedDataConverter.payloadCodecs;
  const [payload] = await codec!.decode(given?.payloads?.slice(0, 1) ?? []);
  return Buffer.from(payload?.data ?? []).toString();
}

function childrenIn(runs: History[]): string[] {
  const events = runs.flatMap(({ events }) => events ?? []);
  const ids = events.flatMap(
    (event) =>
      event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId ??
      // After a reset, the child that the old run started is found by its id being taken.
      event.startChildWorkflowExecutionFailedEventAttributes?.workflowId ??
      [],
  );
  return [...new Set(ids)];
}
