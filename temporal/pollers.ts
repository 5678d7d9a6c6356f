import type { WorkflowService } from "@temporalio/client";
import { optionalTsToMs } from "@temporalio/common";
import { resultBy } from "../core/base/abort.ts";

/** An idle worker's poll lasts a minute, and the server lists it for five. */
const POLLER_AGE_MS = 75_000;
const PARTITIONS_MS = 2000;
const TASK_TYPES = { workflow: 1, activity: 2 } as const;

type Tasks = keyof typeof TASK_TYPES;
export interface Poller {
  identity: string;
  /** By the server's clock, in epoch milliseconds. */
  lastAccess: number;
}
interface Queue {
  namespace: string;
  taskQueue: string;
}

/**
 * Some of the workers that polled a task queue in the last five minutes, in one request. A queue is split into
 * partitions, and this asks the first. Each of the others forwards one idle poll to it, so it tells whether any polls.
 */
export async function somePollersOf(
  service: WorkflowService,
  { namespace, taskQueue: name }: Queue,
  tasks: Tasks = "workflow",
): Promise<Poller[]> {
  const request = { namespace, taskQueue: { name }, taskQueueType: TASK_TYPES[tasks] };
  const { pollers } = await service.describeTaskQueue(request);
  return pollers.map(({ identity, lastAccessTime }) => ({
    identity: identity ?? "",
    lastAccess: optionalTsToMs(lastAccessTime) ?? 0,
  }));
}

/** The pollers of all the partitions that tasks are written to. A partition that does not answer in time is left out. */
export async function allPollersOf(
  service: WorkflowService,
  queue: Queue,
  tasks: Tasks = "workflow",
): Promise<Poller[]> {
  const { namespace, taskQueue: name } = queue;
  const end = Date.now() + PARTITIONS_MS;
  const orNone = async <T>(ask: () => Promise<T[]>): Promise<T[]> => (await resultBy(end, ask)) ?? [];
  const inPartition = (taskQueue: string) => somePollersOf(service, { namespace, taskQueue }, tasks);

  const others = orNone(async () => {
    const listed = await service.listTaskQueuePartitions({ namespace, taskQueue: { name } });
    return listed[`${tasks}TaskQueuePartitions`].flatMap(({ key }) => (key && key !== name ? [key] : []));
  }).then((keys) => Promise.all(keys.map((key) => orNone(() => inPartition(key)))));
  return [...(await inPartition(name)), ...(await others).flat()];
}

/** The identities of the pollers that are still polling. `serverNow` is called only if there are any. */
export async function stillPolling(pollers: Poller[], serverNow: () => Promise<number>): Promise<string[]> {
  if (pollers.length === 0) return [];
  const earliest = (await serverNow()) - POLLER_AGE_MS;
  return [...new Set(pollers.filter(({ lastAccess }) => lastAccess > earliest).map(({ identity }) => identity))];
}
