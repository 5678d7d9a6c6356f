import type { WorkflowService } from "@temporalio/client";

/** An idle worker's poll lasts a minute, and the server lists it for five. */
const POLLER_AGE_MS = 75_000;
const TASK_TYPES = { workflow: 1, activity: 2 } as const;

type Tasks = keyof typeof TASK_TYPES;
interface Queue {
  namespace: string;
  taskQueue: string;
}

/**
 * The identities of some of the workers that have lately polled a task queue, in one request. A queue is split into
 * partitions, and this asks the first, to which each other passes one idle poll. So it tells whether any worker polls.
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

/** Those of every partition, or of the first alone if the server does not show the others. */
export async function allPollersOf(
  service: WorkflowService,
  queue: Queue,
  tasks: Tasks = "workflow",
): Promise<string[]> {
  const lists = await Promise.all([
    somePollersOf(service, queue, tasks),
    pollersOfOtherPartitions(service, queue, tasks).catch(() => []),
  ]);
  return [...new Set(lists.flat())];
}

async function pollersOfOtherPartitions(service: WorkflowService, queue: Queue, tasks: Tasks): Promise<string[]> {
  const { namespace, taskQueue: name } = queue;
  const listed = await service.listTaskQueuePartitions({ namespace, taskQueue: { name } });
  const others = listed[`${tasks}TaskQueuePartitions`].flatMap(({ key }) => (key && key !== name ? [key] : []));
  const lists = await Promise.all(others.map((taskQueue) => somePollersOf(service, { namespace, taskQueue }, tasks)));
  return lists.flat();
}
