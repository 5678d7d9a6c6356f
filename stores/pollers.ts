import type { WorkflowService } from "@temporalio/client";
import { resultBy } from "../core/abort.ts";

/** An idle worker's poll lasts a minute, and the server lists it for five. */
const POLLER_AGE_MS = 75_000;
const PARTITIONS_MS = 2000;
const TASK_TYPES = { workflow: 1, activity: 2 } as const;

type Tasks = keyof typeof TASK_TYPES;
interface Queue {
  namespace: string;
  taskQueue: string;
}

/**
 * The identities of some of the workers that have lately polled a task queue, in one request. A queue is split into
 * partitions, and this asks the first. Each of the others forwards one idle poll to it, so it tells whether any polls.
 */
export async function somePollersOf(
  service: WorkflowService,
  { namespace, taskQueue: name }: Queue,
  tasks: Tasks = "workflow",
): Promise<string[]> {
  const request = { namespace, taskQueue: { name }, taskQueueType: TASK_TYPES[tasks] };
  const { pollers } = await service.describeTaskQueue(request);
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < POLLER_AGE_MS)
    .map(({ identity }) => identity ?? "");
}

/** Those of every partition that the server shows in time. It lists the partitions that tasks are written to. */
export async function allPollersOf(
  service: WorkflowService,
  queue: Queue,
  tasks: Tasks = "workflow",
): Promise<string[]> {
  const { namespace, taskQueue: name } = queue;
  const end = Date.now() + PARTITIONS_MS;
  const orNone = async (ask: () => Promise<string[]>): Promise<string[]> => (await resultBy(end, ask)) ?? [];
  const inPartition = (taskQueue: string) => somePollersOf(service, { namespace, taskQueue }, tasks);

  const others = orNone(async () => {
    const listed = await service.listTaskQueuePartitions({ namespace, taskQueue: { name } });
    return listed[`${tasks}TaskQueuePartitions`].flatMap(({ key }) => (key && key !== name ? [key] : []));
  }).then((keys) => Promise.all(keys.map((key) => orNone(() => inPartition(key)))));
  return [...new Set([...(await inPartition(name)), ...(await others).flat()])];
}
