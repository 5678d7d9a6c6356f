import type { Client } from "@temporalio/client";
import { optionalTsToMs } from "@temporalio/common";
import proto from "@temporalio/proto";
import { z } from "zod";
import { type Permit, type PermitTask, PRIORITIES, permitQueueOf } from "../../core/wire/quota.ts";
import { valueIn } from "../../temporal/grpc.ts";
import type { RateRecord } from "./learned-rate.ts";

const { TASK_QUEUE_TYPE_ACTIVITY: taskQueueType } = proto.temporal.api.enums.v1.TaskQueueType;

/** Temporal logs a warning for a poll of under 10 s. */
const POLL_MS = 11_000;
/** A worker that has not begun a poll for this long is gone, and the others take its share. */
const PRESENT_MS = POLL_MS + 1000;
const RPC_MS = 5000;

const rateRecord = z.object({
  rate: z.number().positive().optional(),
  quiet: z.number(),
  cuts: z.number().optional(),
  isSearching: z.boolean().optional(),
  cutAt: z.number(),
  changedAt: z.number(),
  takenAt: z.number(),
});

export interface Clients {
  /** On the worker's own connection. Its identity is unique to this worker. */
  temporal: Client;
  /** On a connection that can abort a poll, and that opens at the first. */
  polling: Client;
}

export interface WaitingRequest extends PermitTask {
  scheduledAt: number;
  grant(permit: Permit): Promise<void>;
}

/**
 * One model's task queues in Temporal. Two hold the permits that wait. A third has no tasks: its pollers are the
 * workers that share the quota, and its rate limit is the learned rate.
 */
export class QueueServer {
  readonly #clients: Clients;
  readonly #name: string;
  readonly #closing: AbortSignal;

  constructor(name: string, clients: Clients, closing: AbortSignal) {
    this.#name = name;
    this.#clients = clients;
    this.#closing = closing;
  }

  async readFleet(): Promise<{ workers: number; record: RateRecord | undefined }> {
    const { pollers, config } = await this.#describe(this.#name, { reportConfig: true });
    const others = pollers.filter(
      ({ identity, lastAccessTime }) =>
        identity !== this.#clients.temporal.options.identity &&
        Date.now() - (optionalTsToMs(lastAccessTime) ?? 0) < PRESENT_MS,
    );
    return { workers: others.length + 1, record: recordIn(config?.queueRateLimit?.metadata?.reason) };
  }

  async share(record: RateRecord): Promise<void> {
    const { temporal } = this.#clients;
    const { namespace, identity } = temporal.options;
    const rateLimit = record.rate === undefined ? null : { requestsPerSecond: record.rate };
    const updateQueueRateLimit = { rateLimit, reason: JSON.stringify(record) };
    const request = { namespace, identity, taskQueue: this.#name, taskQueueType, updateQueueRateLimit };
    await temporal.withDeadline(Date.now() + RPC_MS, () => temporal.workflowService.updateTaskQueueConfig(request));
  }

  /** About how many requests wait, for each of `PRIORITIES`. */
  backlogs(): Promise<number[]> {
    return Promise.all(
      PRIORITIES.map(async (priority) => {
        const { stats } = await this.#describe(permitQueueOf(this.#name, priority), { reportStats: true });
        return Number(stats?.approximateBacklogCount ?? 0);
      }),
    );
  }

  /** Counts this worker among those that share the quota, until it resolves. */
  async attend(): Promise<void> {
    await this.#poll(this.#name);
  }

  /** The next request in a queue, or undefined if none came for a while. */
  async next(priority: (typeof PRIORITIES)[number]): Promise<WaitingRequest | undefined> {
    const { taskToken, input, scheduledTime } = await this.#poll(permitQueueOf(this.#name, priority));
    if (!taskToken?.length) return undefined;
    const { temporal } = this.#clients;
    const task = await valueIn<PermitTask>({ temporal }, input?.payloads?.[0]);
    return {
      tokens: task?.tokens ?? 1,
      scheduledAt: optionalTsToMs(scheduledTime) ?? Date.now(),
      grant: (permit) =>
        temporal.withDeadline(Date.now() + RPC_MS, () => temporal.activity.complete(taskToken, permit)),
    };
  }

  async #poll(name: string) {
    const { polling } = this.#clients;
    const { namespace, identity } = this.#clients.temporal.options;
    const poll = () => polling.workflowService.pollActivityTaskQueue({ namespace, identity, taskQueue: { name } });
    // The SDK never removes its listener from a signal, so each poll has its own.
    const own = new AbortController();
    const abort = (): void => own.abort();
    this.#closing.throwIfAborted();
    this.#closing.addEventListener("abort", abort);
    try {
      return await polling.withAbortSignal(own.signal, () => polling.withDeadline(Date.now() + POLL_MS, poll));
    } finally {
      this.#closing.removeEventListener("abort", abort);
    }
  }

  #describe(name: string, reports: { reportConfig?: true; reportStats?: true }) {
    const { temporal } = this.#clients;
    const request = { namespace: temporal.options.namespace, taskQueue: { name }, taskQueueType, ...reports };
    return temporal.withDeadline(Date.now() + RPC_MS, () => temporal.workflowService.describeTaskQueue(request));
  }
}

/** An operator may have set the limit too, with a reason in words. */
function recordIn(reason: string | null | undefined): RateRecord | undefined {
  try {
    return rateRecord.parse(JSON.parse(reason ?? ""));
  } catch {
    return undefined;
  }
}
